"""Time mxlite beside its peers in one run, and check its answers against MXNet's."""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from cases import CASES, WIDE_CASES, group_of

HERE = Path(__file__).parent
PEERS = Path(os.environ.get("MXLITE_PEERS", Path.home() / ".cache/mxlite-peers"))
OLD, NEW = PEERS / "mxnet/bin/python", PEERS / "modern/bin/python"

# engine -> (interpreter, module with its workloads, environment)
ENGINES = {
    "mxlite": (sys.executable, "on_mx", {"MXNET_ENABLE_CYTHON": "1", "MXNET_ENFORCE_CYTHON": "1"}),
    "mxlite-ctypes": (sys.executable, "on_mx", {"MXNET_ENABLE_CYTHON": "0"}),
    "mxnet": (OLD, "on_mx", {"OMP_NUM_THREADS": str(len(os.sched_getaffinity(0)))}),
    "mxnet-naive": (OLD, "on_mx", {"MXNET_ENGINE_TYPE": "NaiveEngine"}),
    "numpy": (NEW, "on_numpy", {}),
    "torch": (NEW, "on_torch", {}),
    "torch-compile": (NEW, "on_torch", {}),
    "jax": (NEW, "on_jax", {}),
    "onnxruntime": (NEW, "on_torch", {}),
    "openvino": (NEW, "on_torch", {}),
}


def run_engine(engine, names, args):
    python, module, extra = ENGINES[engine]
    env = {**os.environ, "MXNET_ENFORCE_CYTHON": "0", "PYTHONDONTWRITEBYTECODE": "1", **extra}
    if not engine.startswith("mxnet"):  # these pin an old OpenBLAS kernel, which only MXNet's needs
        env = {key: value for key, value in env.items() if not key.startswith("OPENBLAS_")}
    command = [
        python,
        HERE / "worker.py",
        engine,
        module,
        str(args.seed),
        str(args.seconds),
        *names,
    ]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    if done.returncode:
        print(f"{engine} died ({done.returncode}): {done.stderr[-300:]}", file=sys.stderr)
    return [json.loads(line[4:]) for line in done.stdout.splitlines() if line.startswith("ROW ")]


def agrees(name, ours, theirs):
    limit = (2e-2 if name.startswith("train") else 1e-3) * max(map(abs, theirs))
    return all(abs(a - b) <= limit for a, b in zip(ours, theirs, strict=False))


def speedup(name, times, samples):
    """The fastest peer's time over mxlite's; 0 where mxlite failed or disagrees with MXNet."""
    peers = [t for engine, t in times.items() if not engine.startswith("mxlite")]
    if "mxlite" not in times or not peers:
        return 0.0
    if "mxnet" in samples and not agrees(name, samples["mxlite"], samples["mxnet"]):
        return 0.0
    return min(peers) / times["mxlite"]


def geometric_mean(ratios):
    return statistics.geometric_mean(ratios) if all(ratios) else 0.0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="groups or cases, such as wide or infer.lenet")
    parser.add_argument("--engines", default=",".join(e for e in ENGINES if e != "torch-compile"))
    parser.add_argument("--seed", type=int, default=0, help="not 0: other, irregular sizes")
    parser.add_argument("--seconds", type=float, default=0.3, help="per case, engine and round")
    parser.add_argument(
        "--rounds", type=int, default=2, help="the best round of each engine counts"
    )
    parser.add_argument("--goal", type=float, default=0, help="fail if the mean speed-up is lower")
    parser.add_argument(
        "--floor", type=float, default=0, help="fail if any case's speed-up is lower"
    )
    parser.add_argument("--json", type=Path, help="also write the results here, for chart.py")
    args = parser.parse_args()
    names = [n for n in CASES | WIDE_CASES if {n, group_of(n)} & set(args.cases or CASES)]
    engines = args.engines.split(",")
    if not (OLD.exists() and NEW.exists()):
        parser.error("the peers are not installed: run make bench")
    times, samples = defaultdict(dict), defaultdict(dict)
    for _ in range(args.rounds):
        for engine in engines:
            for row in run_engine(engine, names, args):
                name = row["case"]
                if "error" in row:
                    print(f"{engine} {name}: {row['error']}", file=sys.stderr)
                    continue
                times[name][engine] = min(row["seconds"], times[name].get(engine, math.inf))
                samples[name][engine] = row["sample"]
    ratios = {name: speedup(name, times[name], samples[name]) for name in names}
    print(f"{'microseconds':23}", *(f"{engine:>13}" for engine in engines), " speed-up")
    for name in names:
        cells = (
            f"{times[name][e] * 1e6:13.2f}" if e in times[name] else f"{'-':>13}" for e in engines
        )
        print(
            f"{name:23}",
            *cells,
            f"{ratios[name]:8.2f}x" if ratios[name] else "  no result or a wrong one",
        )
    for group in dict.fromkeys(map(group_of, names)):
        own = [ratios[name] for name in names if group_of(name) == group]
        print(f"{group}: mean {geometric_mean(own):.2f}x, worst {min(own):.2f}x")
    if args.json:
        args.json.write_text(json.dumps({n: times[n] | {"speed-up": ratios[n]} for n in names}))
    mean = geometric_mean(ratios.values())
    worst = min(ratios, key=ratios.get)
    print(f"{mean:.2f}x the fastest peer (geometric mean); worst: {worst} {ratios[worst]:.2f}x")
    return int(mean < args.goal or ratios[worst] < args.floor)


if __name__ == "__main__":
    sys.exit(main())
