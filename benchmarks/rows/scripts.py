"""A sandboxed script step, against spawning the same script bare."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks import workflows
from benchmarks.harness import interleave, sized, timed
from benchmarks.results import compared

STEPS = 10
SCRIPTS = {
    "with no imports": "with open('out.txt', 'w') as file: file.write('1')",
    "that imports json and pathlib": "import json, pathlib; pathlib.Path('out.txt').write_text(json.dumps(1))",
}
TARGETS = {"that imports json and pathlib": 1.25}


def turnout(folder, code):
    flow = workflows.scripts(folder / "flow", STEPS, code)
    with workflows.client(folder) as api:
        while True:
            seconds, run = timed(api.run, flow)
            yield sample(seconds, Path(workflows.completed(run).folder, "execution"))


def bare(folder, code):
    script = folder / "main.py"
    script.write_text(code)
    spawn = partial(subprocess.run, [sys.executable, script], capture_output=True, check=True)
    while True:
        outputs = tempfile.mkdtemp(dir=folder)
        seconds = sum(timed(spawn, cwd=tempfile.mkdtemp(dir=outputs))[0] for _ in range(STEPS))
        yield sample(seconds, Path(outputs))


def sample(seconds, outputs):
    assert [path.read_text() for path in outputs.glob("*/out.txt")] == ["1"] * STEPS
    return {"ms": seconds / STEPS * 1000}


def measure(folder):
    for name, code in SCRIPTS.items():
        contestants = {"Turnout": partial(turnout, code=code), "bare": partial(bare, code=code)}
        figures = {who: each["ms"] for who, each in interleave(folder, contestants, sized(15, 3)).items()}
        yield compared(f"A sandboxed script step {name}", "ms", figures, against="bare", at_most=TARGETS.get(name))
