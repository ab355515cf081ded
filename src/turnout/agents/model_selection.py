"""Which models an agent uses, and how. This module imports no model library, so it is cheap to ask."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.workflow.definition import Workflow
from turnout.workflow.model_settings import ModelSettings, WebSearch

DEFAULT_VARIABLE = "TURNOUT_MODEL"


@dataclass(frozen=True)
class ModelOptions:
    """What a step asks of whichever model answers it."""

    settings: ModelSettings = field(default_factory=dict)
    web_search: WebSearch = False


def default_models(override: str | None = None) -> list[str]:
    """The fallback list of an agent that names none. `override` is a run's own default, from --model."""
    names = override or os.environ.get(DEFAULT_VARIABLE, "")
    return [name.strip() for name in names.split(",") if name.strip()]


def models_for_step(workflow: Workflow, step_id: str, default: str | None = None) -> list[str]:
    """The step's fallback list: its own, or its tier's, or the default."""
    config = workflow.config(step_id)
    tier = getattr(workflow.manifest.capabilities.models, config.execution_tier)
    return models_or_default(config.execution_llm or tier or default_models(default), f'Step "{step_id}"')


def options_for_step(workflow: Workflow, step_id: str) -> ModelOptions:
    config = workflow.config(step_id)
    return ModelOptions(config.model_settings, config.web_search)


def models_or_default(named: Sequence[str], user: str) -> list[str]:
    """`named`, or else the default models. If there are none, the refusal says that `user` needs one."""
    if models := list(named) or default_models():
        return models
    raise Refusal(
        ErrorCode.NO_MODEL,
        f"{user} needs a model, and none is configured. Name one, with its key, for example:\n"
        f"  export {DEFAULT_VARIABLE}=anthropic:claude-sonnet-5-5 ANTHROPIC_API_KEY=...",
    )
