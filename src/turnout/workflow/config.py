"""planning/step_config.json."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from turnout.workflow.delivery import NOTIFY_TOOL
from turnout.workflow.model import FileModel, OneOrMore, UpperName, refuse_repeats
from turnout.workflow.model_settings import DESCRIPTION, ModelSettings, ProviderSettings, WebSearch
from turnout.workflow.widening_rules import EXECUTION_MODE, HARMLESS, INSTRUCTION, Allowlist, Grant, Safeguard, Scale

Tier = Literal["high", "medium", "low"]
NotesAccess = Literal["read", "none"]
BuiltinTool = Literal[
    "read_file", "list_files", "write_file", "edit_file", "run_shell", "query_workflow_db", "mutate_workflow_db"
]


class StepConfig(FileModel):
    """A step's settings: how it runs and what it may access."""

    declared_execution_mode: Annotated[Literal["scripted", "agentic"] | None, EXECUTION_MODE] = Field(
        None, description="Fixes whether a regular step runs its script or an agent."
    )
    idempotent: Annotated[bool, Scale("oversight", (False, True))] = Field(
        False, description="The script may run again, unasked, if a crash cut it off."
    )
    repair: Annotated[bool, Scale("oversight", (False, True))] = Field(
        False, description="An agent may repair the script. Needs idempotent and a validation_schema."
    )
    lock_code: Annotated[bool, Safeguard("oversight")] = Field(False, description="No agent may change the script.")
    timeout_seconds: Annotated[float, HARMLESS] = Field(
        3600, gt=0, le=1e9, description="Limits the script, each tool call, or each turn of a coding agent."
    )

    selected_secrets: Annotated[list[UpperName], Grant("secret")] = Field([], description="Each becomes SECRET_<NAME>.")
    secret_files: Annotated[list[UpperName], Grant("secret")] = Field(
        [], description="Each becomes a private file, named by SECRET_FILE_<NAME>."
    )
    pass_env: Annotated[list[str], Grant("environment")] = Field(
        [], description="Variables passed on from Turnout's environment."
    )
    network: Annotated[bool, Scale("network", (False, True))] = True
    record_http: Annotated[bool, Scale("oversight", (False, True))] = Field(
        True, description="Keep the script's HTTP requests and responses with its run, so that it can be replayed."
    )
    additional_read_paths: Annotated[OneOrMore[str], Grant("path")] = []
    additional_write_paths: Annotated[OneOrMore[str], Grant("path")] = Field(
        [], description="Writable paths, or Unix sockets."
    )

    execution_tier: Annotated[Tier, HARMLESS] = "medium"
    execution_llm: Annotated[OneOrMore[str], HARMLESS] = Field(
        [], description="provider:model, or a fallback list, in place of the tier."
    )
    execution_max_turns: Annotated[int, HARMLESS] = Field(100, ge=1, description="The most model calls in one visit.")
    model_settings: Annotated[ModelSettings, ProviderSettings("tool")] = Field({}, description=DESCRIPTION)
    web_search: Annotated[WebSearch, Grant("tool")] = Field(
        False, description='The provider\'s own web search. "auto" uses it only with models that have one.'
    )
    coding_agent: Annotated[str | None, Grant("secret")] = Field(
        None, description="The coding CLI that does the step: claude, codex, gemini, opencode, or one of your own."
    )
    browser: Annotated[bool, Grant("tool")] = Field(False, description="Gives the agent a headless browser.")
    browser_sessions: Annotated[list[UpperName], Grant("secret")] = Field(
        [], description="The sign-ins that the browser starts with, from `turnout browser login`."
    )
    builtin_tools: Annotated[list[BuiltinTool] | None, Allowlist("tool"), INSTRUCTION] = Field(
        None, description="By default all of them, or none with output_schema."
    )
    selected_servers: Annotated[list[str], Grant("tool")] = Field(
        [], description="MCP servers whose tools the step may call."
    )
    selected_tools: Annotated[list[str], Grant("tool")] = Field(
        [], description="Single tools, as server:tool; and notify_user."
    )
    selected_skills: Annotated[list[str], Grant("tool"), INSTRUCTION] = Field(
        [], description="Folders under skills/, which the agent is told of and reads when it needs them."
    )

    learnings_access: Annotated[NotesAccess, Scale("path", ("none", "read"))] = "read"
    learning_objective: Annotated[str | None, INSTRUCTION] = Field(
        None, description="What to add to the learnings in a closing turn."
    )
    knowledgebase_access: Annotated[NotesAccess, Scale("path", ("none", "read"))] = "read"
    knowledgebase_contribution: Annotated[str | None, INSTRUCTION] = Field(
        None, description="What to add to the knowledge base."
    )

    @model_validator(mode="after")
    def _searches_only_with_network(self) -> Self:
        if self.web_search and not self.network:
            raise ValueError('has "web_search", which sends queries out, and "network": false. Remove one of them.')
        return self

    @property
    def secrets(self) -> list[str]:
        return [*self.selected_secrets, *self.secret_files, *self.browser_sessions]

    @property
    def may_notify(self) -> bool:
        return NOTIFY_TOOL in self.selected_tools

    @property
    def servers(self) -> list[str]:
        return sorted(
            {*self.selected_servers, *(tool.partition(":")[0] for tool in self.selected_tools)} - {NOTIFY_TOOL}
        )


class ConfiguredStep(FileModel):
    """The id of a step with its settings."""

    id: Annotated[str, HARMLESS]
    agent_configs: StepConfig = Field(default_factory=StepConfig)

    @model_validator(mode="after")
    def _has_no_misplaced_setting(self) -> Self:
        for key in sorted(StepConfig.model_fields.keys() & (self.model_extra or {})):
            raise ValueError(f'has "{key}" beside its id, where it would do nothing. Move it into "agent_configs".')
        return self


class StepConfigs(FileModel):
    """The contents of planning/step_config.json."""

    steps: list[ConfiguredStep] = []

    @model_validator(mode="after")
    def _has_one_entry_per_step(self) -> Self:
        refuse_repeats((step.id for step in self.steps), "id")
        return self
