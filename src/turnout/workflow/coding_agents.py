"""The coding CLIs that can do a step: the presets, and the entries of `capabilities.coding_agents`."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Self

from pydantic import Field, model_validator

from turnout.workflow.model import SECRET_REFERENCE, FileModel, OneOrMore, Text, UpperName
from turnout.workflow.widening_rules import AnyChange, Grant


class CodingAgent(FileModel):
    """A program that speaks the Agent Client Protocol. In env, secret:NAME is that secret."""

    command: Annotated[str | None, AnyChange("server")] = Field(
        None, description="Leave it out to add to the preset of the same name."
    )
    args: Annotated[list[Text], AnyChange("server")] = []
    env: Annotated[dict[str, Text], AnyChange("server")] = Field({}, description='"" removes a preset\'s variable.')
    selected_secrets: Annotated[list[UpperName], Grant("secret")] = []
    additional_read_paths: Annotated[OneOrMore[str], Grant("path")] = []
    additional_write_paths: Annotated[OneOrMore[str], Grant("path")] = []

    @model_validator(mode="after")
    def _has_no_secret_in_args(self) -> Self:
        if any(map(SECRET_REFERENCE.search, self.args)):
            raise ValueError('names a secret in "args", where others could see it. Use "env".')
        return self

    @property
    def secrets(self) -> list[str]:
        return [*self.selected_secrets, *SECRET_REFERENCE.findall("\n".join(self.env.values()))]


@dataclass(frozen=True)
class NpmProgram:
    """A command that an npm package installs, with the version that Turnout is tested against."""

    command: str
    package: str
    version: str

    @property
    def install_line(self) -> str:
        return f"npm install -g {self.package}@{self.version}"


@dataclass(frozen=True)
class Preset:
    """How to start a well-known coding CLI inside the sandbox, with no telemetry and no updates."""

    program: NpmProgram
    env: Mapping[str, str]
    args: tuple[str, ...] = ()
    home_files: Mapping[str, str] = field(default_factory=dict)
    """Settings that the program takes only from files in its HOME."""
    temporary_folder_variable: str | None = None
    """For a program that ignores TMPDIR."""
    reports_cost: bool = False
    cost_restarts_on_load: bool = False
    """The protocol's cost is the whole session's. Some programs count from zero again when a session is loaded."""

    def adjusted(self, own: CodingAgent) -> CodingAgent:
        """The preset with what a workflow adds to it."""
        env = {name: value for name, value in {**self.env, **own.env}.items() if value}
        return own.model_copy(update={"command": self.program.command, "args": [*self.args, *own.args], "env": env})


_CODEX_CONFIG = """\
cli_auth_credentials_store = "ephemeral"
check_for_update_on_startup = false
allow_login_shell = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false
features.shell_snapshot = false
"""
_GEMINI_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "tools": {"shell": {"enableInteractiveShell": False}},  # the sandbox gives no terminals
    "privacy": {"usageStatisticsEnabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
}

PRESETS = {
    "claude": Preset(
        NpmProgram("claude-agent-acp", "@agentclientprotocol/claude-agent-acp", "0.117.1"),
        {"ANTHROPIC_API_KEY": "secret:ANTHROPIC_API_KEY", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"},
        # In its own default mode a further model judges each action, at a cost, although the sandbox already does.
        home_files={".claude/settings.json": json.dumps({"permissions": {"defaultMode": "default"}})},
        temporary_folder_variable="CLAUDE_CODE_TMPDIR",
        reports_cost=True,
        cost_restarts_on_load=True,
    ),
    "codex": Preset(
        NpmProgram("codex-acp", "@agentclientprotocol/codex-acp", "2.14.1"),
        {
            "OPENAI_API_KEY": "secret:OPENAI_API_KEY",
            "DEFAULT_AUTH_REQUEST": json.dumps({"methodId": "api-key"}),
            # Codex's own sandbox cannot start inside Turnout's, and then fails every command silently.
            "INITIAL_AGENT_MODE": "agent-full-access",
            "NO_BROWSER": "1",
        },
        home_files={".codex/config.toml": _CODEX_CONFIG},
    ),
    "gemini": Preset(
        NpmProgram("gemini", "@google/gemini-cli", "0.72.0"),
        {"GEMINI_API_KEY": "secret:GEMINI_API_KEY", "GEMINI_CLI_TRUST_WORKSPACE": "true"},
        args=("--acp",),
        home_files={".gemini/settings.json": json.dumps(_GEMINI_SETTINGS)},
    ),
    "opencode": Preset(
        NpmProgram("opencode", "opencode-ai", "1.19.5"),
        {"OPENCODE_API_KEY": "secret:OPENCODE_API_KEY", "OPENCODE_DISABLE_AUTOUPDATE": "true"},
        args=("acp", "--pure"),
        reports_cost=True,
    ),
}


@dataclass(frozen=True)
class SelectedAgent:
    """What a step's `coding_agent` stands for."""

    name: str
    settings: CodingAgent
    preset: Preset | None

    @property
    def model(self) -> str:
        """Its name in the ledger and in `budget.prices`."""
        return f"coding_agent:{self.name}"


def select_agent(name: str, declared: Mapping[str, CodingAgent]) -> SelectedAgent | None:
    """The workflow's own agent of this name, or else the preset. None if there is neither."""
    own = declared.get(name) or CodingAgent.model_construct()
    if own.command:
        return SelectedAgent(name, own, None)
    preset = PRESETS.get(name)
    return SelectedAgent(name, preset.adjusted(own), preset) if preset else None
