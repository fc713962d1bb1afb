"""The examples of Gluon and mx.rnn run, and learn."""

import os
import random
import re
import subprocess
import sys
from pathlib import Path

from mxlite import gluon, nd

ROOT = Path(__file__).parent.parent


def run(name, *args):
    command = [sys.executable, ROOT / "examples" / name, *map(str, args)]
    env = {**os.environ, "PYTHONPATH": str(ROOT)}
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def test_digits(tmp_path):
    output = run("digits_gluon.py", "--epochs", 4, "--export", tmp_path / "digits")
    assert float(output.split()[-1]) > 0.9
    files = tmp_path / "digits-symbol.json", "data", tmp_path / "digits-0000.params"
    assert gluon.SymbolBlock.imports(*files)(nd.zeros((3, 1, 8, 8))).shape == (3, 10)


def test_language_model(tmp_path):
    """Each word follows from the one before, so the perplexity should approach 1."""
    rng = random.Random(0)
    spans = [(rng.randrange(12), rng.randint(2, 9)) for _ in range(300)]
    lines = [" ".join(f"w{(start + i) % 12}" for i in range(length)) for start, length in spans]
    text = tmp_path / "text.txt"
    text.write_bytes(("\ufeff" + "\r\n\r\n".join(lines)).encode())
    options = "--hidden", 24, "--layers", 1, "--batch-size", 10, "--buckets", 5, 9
    output = run("lstm_bucketing.py", text, *options)
    perplexities = [float(x) for x in re.findall(r"perplexity=([\d.]+)", output)]
    assert len(perplexities) == 5
    assert perplexities[-1] < 1.5 < perplexities[0]
