"""How a model is asked: `model_settings` and `web_search`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from turnout.workflow.widening_rules import FieldChange, Rule, shown

WebSearch = bool | Literal["auto"]

DESCRIPTION = (
    "thinking (off, low, medium, high), temperature, max_output_tokens, service_tier, "
    "or any other setting that pydantic-ai has for the provider."
)
_MISPLACED = {
    "max_tokens": 'Call it "max_output_tokens".',
    "reasoning_effort": 'Call it "thinking".',
    "max_retries": "Turnout retries failed requests itself. Remove it.",
}


class _Tuning(BaseModel):
    """The settings that only tune a reply. The rest are checked against pydantic-ai's own list before a run."""

    model_config = ConfigDict(strict=True, extra="allow", defer_build=True)

    thinking: Literal["off", "minimal", "low", "medium", "high", "xhigh", "max"] | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    max_output_tokens: int | None = Field(None, ge=1, le=10_000_000)
    service_tier: Literal["auto", "default", "flex", "priority"] | None = None
    top_p: float | None = Field(None, ge=0, le=1)
    seed: int | None = None


def _checked(settings: dict[str, Any]) -> dict[str, Any]:
    for key in sorted(settings.keys() & _MISPLACED):
        raise ValueError(f'has "{key}", which does not belong here. {_MISPLACED[key]}')
    _Tuning.model_validate(settings)
    return {key: value for key, value in settings.items() if value is not None}


ModelSettings = Annotated[dict[str, Any], AfterValidator(_checked)]


@dataclass(frozen=True)
class ProviderSettings(Rule):
    """Tuning is harmless, but other settings need approval: extra_body, for one, can switch on a provider's tools."""

    by_model: bool = False
    """Whether the field holds the settings of several models, by their names."""

    applies_to_added: ClassVar[bool] = True

    def widenings(self, change: FieldChange) -> Iterator[str]:
        held = self._entries(change.old)
        yield from (f"gains {entry} in {change.name}" for entry in self._entries(change.new) if entry not in held)

    def _entries(self, value: Any) -> list[str]:
        groups = value if self.by_model and isinstance(value, dict) else {"": value}
        return [
            shown({key: entry}) + (f" for {model}" if model else "")
            for model, settings in groups.items()
            for key, entry in (settings.items() if isinstance(settings, dict) else ())
            if key not in _Tuning.model_fields
        ]
