"""Copy the conformance cases, less those that record a fault of MXNet's: SOURCE TARGET."""

import json
import shutil
import sys
from pathlib import Path

# docs/compatibility.md says what mxlite does instead; its own tests cover that.
FAULTS = {
    # MXNet multiplies the gradient by the operator's output, not by the head gradient.
    "SoftmaxOutput": lambda case: case["attrs"].get("out_grad"),
    # With out=weight, MXNet's momentum reads the weight after it has been overwritten.
    "nag_mom_update": lambda case: "out" in case and case["attrs"].get("wd"),
    # MXNet rounds the rescaled gradient to float16, in an operator meant to work in float32.
    "mp_lamb_update_phase1": lambda case: case["attrs"].get("rescale_grad", 1) != 1,
}

source, target = map(Path, sys.argv[1:])
for group in source.glob("*.jsonl"):
    kept = []
    for line in group.read_text().splitlines():
        case = json.loads(line)
        if case["op"] in FAULTS and FAULTS[case["op"]](case):
            print("left out:", case["id"])
        else:
            kept.append(line)
    (target / group.name).write_text("\n".join(kept))
    shutil.copyfile(group.with_suffix(".npz"), target / f"{group.stem}.npz")
