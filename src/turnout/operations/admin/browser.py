"""The operation that stores a browser's sign-in."""

from dataclasses import dataclass

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.operations.context import Context
from turnout.operations.principal import Permission
from turnout.operations.registry import operation
from turnout.store.browser_sessions import parse_state
from turnout.workflow.model import UpperName


@dataclass
class BrowserSession:
    """A stored sign-in, without its values."""

    name: str
    sites: list[str]
    """The domains and origins whose cookies or local storage it has."""
    left_out: list[str]
    """The entries of local storage that were too large to keep."""


@operation("decide", Permission.MANAGE_HOME, destructive=True, for_agents=False)
def set_browser_session(ctx: Context, name: UpperName, storage_state: str) -> BrowserSession:
    """Store a Playwright storage state as a secret. A step gets it only if its browser_sessions name it."""
    remedy = "Save one with: npx playwright open --save-storage=state.json URL"
    state = parse_state(storage_state, "The sign-in", remedy)
    sites = {cookie.domain.lstrip(".") for cookie in state.cookies}
    sites |= {each.origin for each in state.origins if each.localStorage}
    if not sites:
        problem = "The browser has no cookies and no local storage, so nothing was stored."
        raise Refusal(ErrorCode.INVALID_BROWSER_SESSION, f"{problem} Finish signing in first.")
    left_out = state.shrink()
    ctx.home.secrets.set(name, state.model_dump_json())
    return BrowserSession(name, sorted(sites), left_out)
