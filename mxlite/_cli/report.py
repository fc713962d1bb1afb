"""How the commands print, and how they end."""

from collections.abc import Collection, Sequence

from ..visualization._outline import printable

FAILED, MISUSED, UNSUPPORTED = 1, 2, 3


def print_table(rows: Sequence[Sequence[str]], right_aligned: Collection[int] = ()) -> None:
    rows = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (
            cell.rjust(widths[i]) if i in right_aligned else cell.ljust(widths[i])
            for i, cell in enumerate(row)
        )
        print("  ".join(cells).rstrip())
