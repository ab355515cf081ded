"""Which models an agent uses. This module imports no model library, so it is cheap to ask."""

import os
from collections.abc import Sequence

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.workflow.definition import Workflow

DEFAULT_VARIABLE = "TURNOUT_MODEL"


def default_models() -> list[str]:
    return [name.strip() for name in os.environ.get(DEFAULT_VARIABLE, "").split(",") if name.strip()]


def models_for_step(workflow: Workflow, step_id: str) -> list[str]:
    config = workflow.config(step_id)
    tier = getattr(workflow.manifest.capabilities.models, config.execution_tier)
    return models_or_default(config.execution_llm or tier, f'Step "{step_id}"')


def models_or_default(named: Sequence[str], user: str) -> list[str]:
    if models := list(named) or default_models():
        return models
    raise Refusal(
        ErrorCode.NO_MODEL,
        f"{user} needs a model, and none is configured. Name one, with its key, for example:\n"
        f"  export {DEFAULT_VARIABLE}=anthropic:claude-sonnet-5-5 ANTHROPIC_API_KEY=...",
    )
