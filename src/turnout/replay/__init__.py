"""Record-and-replay testing: a finished run becomes a case, which is run again with no effect on the world.

`capture` makes a case of a run, `calibrate` finds its volatile values, and `replay` compares any workflow with it.
"""

from turnout.replay.calibration import calibrate
from turnout.replay.capturing import capture
from turnout.replay.case import Case, save_case, saved_cases
from turnout.replay.execution import ReplayOutcome, replay
from turnout.replay.live import LiveTurns

__all__ = ["Case", "LiveTurns", "ReplayOutcome", "calibrate", "capture", "replay", "save_case", "saved_cases"]
