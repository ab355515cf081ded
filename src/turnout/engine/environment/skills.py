"""The run's own copies of a step's skills, so that a later edit to skills/ does not reach a run that has begun."""

import threading
from pathlib import Path

from turnout.engine.run import OwnedRun
from turnout.workflow.config import StepConfig

_copying = threading.Lock()
"""Parallel sub-agents share the copies."""


def skill_folder(run: OwnedRun, name: str) -> Path:
    """Where a skill's copy is. It lies with the run's scripts, which no step can change."""
    return run.folder / "code" / ".skills" / name


def copy_skills(run: OwnedRun, config: StepConfig) -> list[Path]:
    """Write the selected skills from the run's snapshot, and return their folders. This blocks."""
    for name in config.selected_skills:
        with _copying:
            for inner, data in run.workflow.snapshot.skills.get(name, {}).items():
                _write(skill_folder(run, name) / inner, data)
    return [skill_folder(run, name) for name in config.selected_skills]


def _write(path: Path, data: bytes) -> None:
    if not path.exists() or path.read_bytes() != data:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        if data.startswith(b"#!"):  # A snapshot keeps no modes, and a skill's text may say to run its scripts.
            path.chmod(0o755)
