"""Short guides to designing a workflow, for people and for agents."""

from pathlib import Path

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, suggestion

FIRST = "overview"


def topics() -> list[str]:
    return sorted(path.stem for path in Path(__file__).parent.glob("*.md"))


def text(topic: str) -> str:
    if topic not in topics():
        raise Refusal(ErrorCode.UNKNOWN_GUIDE, f'There is no guide "{topic}". {suggestion(topic, topics())}')
    return Path(__file__).with_name(f"{topic}.md").read_text("utf-8")
