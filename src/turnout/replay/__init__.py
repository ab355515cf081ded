"""Recorded runs, replayed on a changed workflow with no effect on the world."""

from turnout.replay.capturing import capture
from turnout.replay.case import Case, save_case, saved_cases
from turnout.replay.live import Live
from turnout.replay.running import ReplayOutcome, replay

__all__ = ["Case", "Live", "ReplayOutcome", "capture", "replay", "save_case", "saved_cases"]
