"""Draw the speed-ups that run.py wrote with --json: chart.py RESULTS PICTURE."""

import json
import sys
from pathlib import Path

from cases import group_of
from matplotlib import pyplot, rcParams


def main(results, picture):
    ratios = {name: row["speed-up"] for name, row in json.loads(Path(results).read_text()).items()}
    groups = list(dict.fromkeys(map(group_of, ratios)))
    rcParams["svg.fonttype"] = "none"
    _, axes = pyplot.subplots(figsize=(7, 1 + 0.2 * len(ratios)), layout="constrained")
    colours = [f"C{groups.index(group_of(name))}" for name in ratios]
    bars = axes.barh(list(ratios), [x - 1 for x in ratios.values()], left=1, color=colours)
    axes.bar_label(bars, [f"{x:.2f}" for x in ratios.values()], padding=3, fontsize=8)
    axes.set(xscale="log", xlim=(0.5, 32), ylim=(len(ratios), -1))
    axes.set_xticks([0.5, 1, 2, 4, 8, 16], ["0.5", "1", "2", "4", "8", "16"])
    axes.minorticks_off()
    axes.axvline(1, color="black", linewidth=1)
    axes.axvline(2, color="grey", linewidth=1, linestyle=":")
    axes.set_xlabel("The fastest peer's time over mxlite's; left of 1 is a loss")
    pyplot.savefig(picture, metadata={"Date": None} if picture.endswith(".svg") else None)


if __name__ == "__main__":
    main(*sys.argv[1:])
