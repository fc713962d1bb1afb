"""Peak memory and start-up time beside MXNet and PyTorch: footprint.py PEERS_FOLDER."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

WORKLOADS = str(Path(__file__).parent / "workloads")

PEAK = """
import cases, {module}
step, finish = {module}.build("{engine}", "{case}", cases.sizes("{case}", 0))
for _ in range(10):
    finish(step())
print(next(int(x.split()[1]) / 1024 for x in open("/proc/self/status") if "VmHWM" in x))
"""
IMPORT = """
import time, numpy
start = time.perf_counter()
import {engine}
print(1e3 * (time.perf_counter() - start))
"""
EXPORT = """
import mxlite as mx
net = mx.gluon.model_zoo.vision.resnet50_v1()
net.initialize()
net.hybridize()
net(mx.nd.ones((1, 3, 224, 224)))
net.export("model")
print(0)
"""
FIRST_ANSWER = """
import time, {engine} as mx
start = time.perf_counter()
net = mx.gluon.SymbolBlock.imports("model-symbol.json", ["data"], "model-0000.params")
net(mx.nd.ones((1, 3, 224, 224))).asnumpy()
print(1e3 * (time.perf_counter() - start))
"""


def main(peers):
    pythons = {
        "mxlite": sys.executable,
        "mxnet": f"{peers}/mxnet/bin/python",
        "torch": f"{peers}/modern/bin/python",
    }
    env = os.environ | {"PYTHONWARNINGS": "ignore"}
    env["PYTHONPATH"] = os.pathsep.join([WORKLOADS, env.get("PYTHONPATH", "")])
    env.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has been compiled

    def measure(program, engine, **fields):
        module = "on_torch" if engine == "torch" else "on_mx"
        command = [pythons[engine], "-c", program.format(engine=engine, module=module, **fields)]
        return float(subprocess.check_output(command, env=env, cwd=folder))

    def report(title, program, engines, rounds, **fields):
        best = {e: min(measure(program, e, **fields) for _ in range(rounds)) for e in engines}
        print(f"{title:40}", *(f"{engine} {value:6.0f}  " for engine, value in best.items()))

    with tempfile.TemporaryDirectory() as folder:
        for case in "infer.resnet50", "train.resnet18":
            report(f"peak memory of {case}, MB", PEAK, pythons, 1, case=case)
        report("import, after NumPy's, ms", IMPORT, ["mxlite", "mxnet"], 5)
        measure(EXPORT, "mxlite")
        report("load ResNet-50 and predict once, ms", FIRST_ANSWER, ["mxlite", "mxnet"], 3)


if __name__ == "__main__":
    main(os.path.abspath(sys.argv[1]))
