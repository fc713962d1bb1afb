"""Statistics of the values inside a graph, for debugging."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable
from typing import Any

from .ndarray import NDArray


def _root_mean_square(x: NDArray) -> NDArray:
    return x.astype("float32", copy=False).norm() / max(x.size, 1) ** 0.5


class Monitor:
    """On every `interval`th batch, applies `stat_func` to the arrays whose names match `pattern`.

    These are the outputs of operators, with `monitor_all` their inputs too, and the arrays that are
    bound. The default statistic is the root mean square.
    """

    def __init__(
        self,
        interval: int,
        stat_func: Callable[[NDArray], Any] | None = None,
        pattern: str = ".*",
        sort: bool = False,
        monitor_all: bool = False,
    ) -> None:
        self.interval, self.stat_func = interval, stat_func or _root_mean_square
        self.re_prog, self.sort, self.monitor_all = re.compile(pattern), sort, monitor_all
        self.activated, self.step = False, 0
        self.queue: list[tuple[int, str, Any]] = []
        self.exes: list[Any] = []

    def stat_helper(self, name: bytes, array: NDArray) -> None:
        if self.activated and self.re_prog.match(name.decode()):
            self.queue.append((self.step, name.decode(), self.stat_func(array)))

    def install(self, exe: Any) -> None:
        """Watch an Executor."""
        exe.set_monitor_callback(self.stat_helper, self.monitor_all)
        self.exes.append(exe)

    def tic(self) -> None:
        """Call this before each batch."""
        if self.step % self.interval == 0:
            self.activated, self.queue = True, []
        self.step += 1

    def toc(self) -> list[tuple[int, str, str]]:
        """Call this after each batch. It gives (batch, name, statistic as text) for each array."""
        if not self.activated:
            return []
        for exe in self.exes:
            for name, array in (exe.arg_dict | exe.aux_dict).items():
                self.stat_helper(name.encode(), array)
        found = sorted(self.queue, key=lambda entry: entry[1]) if self.sort else self.queue
        self.activated, self.queue = False, []
        return [(step, name, _text(stat)) for step, name, stat in found]

    def toc_print(self) -> None:
        """As `toc`, but to the log."""
        for entry in self.toc():
            logging.info("Batch: %7d %-30s %s", *entry)


def _text(stat: Any) -> str:
    def plain(x: Any) -> Any:
        return x if not isinstance(x, NDArray) else x.asscalar() if x.shape == (1,) else x.asnumpy()

    return "".join(f"{plain(x)!s}\t" for x in (stat if isinstance(stat, list) else [stat]))
