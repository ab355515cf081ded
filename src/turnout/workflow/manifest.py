"""workflow.json."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from turnout.workflow.coding_agents import CodingAgent
from turnout.workflow.delivery import Backup, Notifications, Publish
from turnout.workflow.model import SECRET_REFERENCE, FileModel, OneOrMore, Text, UpperName
from turnout.workflow.model_settings import ModelSettings, ProviderSettings
from turnout.workflow.schedules import Schedules
from turnout.workflow.widening_rules import HARMLESS, AnyChange, Ceiling, Floor, Grant, Scale

SCHEMA_VERSION = 1
DEFAULT_PULSE_USD = 2.0
DEFAULT_COMPARISON_USD = 5.0

Usd = Annotated[float, Field(ge=0)]
OversightMode = Literal["manual", "supervised", "autonomous"]
"""From the strictest to the freest."""


class Models(FileModel):
    """Each is provider:model, or a list to fall back through. TURNOUT_MODEL fills the gaps."""

    high: Annotated[OneOrMore[str], HARMLESS] = []
    medium: Annotated[OneOrMore[str], HARMLESS] = []
    low: Annotated[OneOrMore[str], HARMLESS] = []
    builder: Annotated[OneOrMore[str], HARMLESS] = []
    pulse: Annotated[OneOrMore[str], HARMLESS] = []


class ModelLimits(FileModel):
    """A model's token limits."""

    context_window: Annotated[int | None, HARMLESS] = Field(
        None, ge=1024, description="In tokens, for the request and its reply together."
    )
    max_output_tokens: Annotated[int | None, HARMLESS] = Field(
        None, ge=1, le=10_000_000, description="The most tokens in a reply."
    )


def _web_address(value: str) -> str:
    if not value.startswith(("https://", "http://")):
        raise ValueError('is no web address. Begin it with "https://", or with "http://" for a local server.')
    return value


WebAddress = Annotated[str, AfterValidator(_web_address)]


class McpServer(FileModel):
    """A command to start, or the URL of a streamable HTTP server. In env and headers, secret:NAME is that secret."""

    type: Annotated[Literal["stdio", "http", "streamable-http"] | None, HARMLESS] = None
    command: Annotated[str | None, AnyChange("server")] = None
    args: Annotated[list[Text], AnyChange("server")] = []
    env: Annotated[dict[str, Text], AnyChange("server")] = {}
    url: Annotated[WebAddress | None, AnyChange("server")] = None
    headers: Annotated[dict[str, str], AnyChange("server")] = {}
    oauth_secret: Annotated[UpperName | None, Grant("secret")] = Field(
        None, description="The secret that holds its OAuth sign-in. `turnout mcp-login` sets it."
    )
    timeout_seconds: Annotated[float, HARMLESS] = Field(60, gt=0, le=1e9, description="Limits the start and each call.")
    selected_secrets: Annotated[list[UpperName], Grant("secret")] = []
    network: Annotated[bool, Scale("network", (False, True))] = True
    additional_read_paths: Annotated[OneOrMore[str], Grant("path")] = []
    additional_write_paths: Annotated[OneOrMore[str], Grant("path")] = []

    @model_validator(mode="after")
    def _has_one_transport(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError('needs exactly one of "command" and "url".')
        for_program = {"args", "env", "selected_secrets", "network", "additional_read_paths", "additional_write_paths"}
        kind, foreign = ("url", for_program) if self.url else ("command", {"headers", "oauth_secret"})
        for key in sorted(key for key in foreign if getattr(self, key) != McpServer.model_fields[key].default):
            raise ValueError(f'has "{key}", which does nothing for a server with a "{kind}". Remove it.')
        if self.type and (self.type == "stdio") != (kind == "command"):
            raise ValueError(f'has the type "{self.type}" and a "{kind}", which do not go together. Remove the type.')
        if any(map(SECRET_REFERENCE.search, [*self.args, self.url or ""])):
            raise ValueError('names a secret in "args" or "url", where others could see it. Use "env" or "headers".')
        if self.oauth_secret and self.has_authorization_header:
            raise ValueError('has both "oauth_secret" and an Authorization header. Remove one of them.')
        return self

    @property
    def has_authorization_header(self) -> bool:
        return any(name.lower() == "authorization" for name in self.headers)

    @property
    def secrets(self) -> list[str]:
        values = [*self.env.values(), *self.headers.values()]
        referenced = (name for value in values for name in SECRET_REFERENCE.findall(value))
        return [*self.selected_secrets, *referenced, *filter(None, [self.oauth_secret])]


def unwrap_servers(servers: Any) -> Any:
    """Servers' own instructions show their entry inside {"mcpServers": ...}, and people paste all of it."""
    return servers["mcpServers"] if isinstance(servers, dict) and list(servers) == ["mcpServers"] else servers


_Servers = dict[str, McpServer]
McpServers = Annotated[
    _Servers, BeforeValidator(unwrap_servers, json_schema_input_type=_Servers | dict[Literal["mcpServers"], _Servers])
]


class Capabilities(FileModel):
    """The packages, servers and models that steps can use."""

    python_packages: Annotated[list[str], Grant("package")] = Field(
        [], description="Installed for scripts and for agents' shells."
    )
    mcp_servers: McpServers = {}
    coding_agents: dict[str, CodingAgent] = Field({}, description="Further coding CLIs, and changes to the presets.")
    models: Models = Field(default_factory=Models)
    model_limits: dict[str, ModelLimits] = Field({}, description="By provider:model, in place of the published ones.")
    model_settings: Annotated[dict[str, ModelSettings], ProviderSettings("tool", by_model=True)] = Field(
        {}, description="By provider:model. A step's own model_settings win."
    )


class Price(FileModel):
    """US dollars per million tokens. Cached tokens cost as much as fresh input unless given a price."""

    input: Usd
    output: Usd
    cache_read: Usd | None = None
    cache_write: Usd | None = None
    web_search: Usd | None = Field(None, description="For a thousand searches, in place of the published price.")

    def usd(self, fresh_input: int, cache_read: int, cache_write: int, output: int) -> float:
        """The cost of these numbers of tokens."""
        return (
            fresh_input * self.input
            + cache_read * (self.input if self.cache_read is None else self.cache_read)
            + cache_write * (self.input if self.cache_write is None else self.cache_write)
            + output * self.output
        ) / 1e6


class Budget(FileModel):
    """Limits on spending, in US dollars."""

    run_usd: Annotated[Usd | None, Ceiling("oversight")] = None
    day_usd: Annotated[Usd | None, Ceiling("oversight")] = Field(
        None, description="For all of this workflow's model calls in a UTC day."
    )
    pulse_usd: Annotated[Usd | None, Ceiling("oversight", unset=DEFAULT_PULSE_USD)] = None
    comparison_usd: Annotated[Usd | None, Ceiling("oversight", unset=DEFAULT_COMPARISON_USD)] = None
    prices: Annotated[dict[str, Price], AnyChange("oversight")] = Field(
        {}, description="By provider:model, for models with no published price."
    )


def _known_version(version: int) -> int:
    if version > SCHEMA_VERSION:
        raise ValueError(f"is {version}, but this release reads up to {SCHEMA_VERSION}. Upgrade Turnout.")
    return version


class Manifest(FileModel):
    """The contents of workflow.json."""

    schema_version: Annotated[int, Field(ge=1), AfterValidator(_known_version), HARMLESS] = SCHEMA_VERSION
    id: Annotated[str | None, HARMLESS] = Field(None, max_length=200, description="The folder's name by default.")
    label: Annotated[str | None, HARMLESS] = None
    max_step_visits: Annotated[int, Ceiling("safeguard")] = Field(
        25, ge=1, le=1_000_000, description="How often a run may visit one step."
    )
    max_concurrent_sub_agents: Annotated[int, HARMLESS] = Field(
        8, ge=1, le=256, description="How many sub-agents one step runs at once."
    )
    capabilities: Capabilities = Field(default_factory=Capabilities)
    budget: Budget = Field(default_factory=Budget)
    notifications: Notifications = Field(default_factory=Notifications)
    backup: Backup = Field(default_factory=Backup)
    publish: Publish = Field(default_factory=Publish)
    schedules: Schedules = []
    oversight_mode: Annotated[OversightMode, Scale("oversight", get_args(OversightMode))] = Field(
        "supervised", description="Which fixes Pulse applies unasked: none, proved ones, or unproved ones too."
    )
    run_retention_count: Annotated[int | None, Floor("safeguard")] = Field(
        None,
        ge=1,
        le=1_000_000_000,
        description="Keep this many runs for each route, in place of those of the last 7 days and at least 20.",
    )
    run_retention_mb: Annotated[int, Floor("safeguard")] = Field(
        10_000, ge=1, le=1_000_000_000, description="Disk space for ended runs. The oldest successes are pruned first."
    )
