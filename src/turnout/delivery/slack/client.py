"""The Slack app's tokens, and a client of Slack's Web API. Only `web_client` needs the `slack` extra."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.store.home import Home
from turnout.workflow.delivery import SLACK_BOT_TOKEN

if TYPE_CHECKING:
    from slack_sdk import WebClient

API_VARIABLE = "TURNOUT_SLACK_API_URL"
DEFAULT_API = "https://slack.com/api/"
RATE_LIMIT_RETRIES = 5

_INVITE = "Invite the app to the channel with /invite @Turnout, and check notifications.slack_channel."
_REMEDIES = {
    "channel_not_found": _INVITE,
    "not_in_channel": _INVITE,
    "invalid_auth": "Store the app's tokens again.",
    "not_allowed_token_type": "The bot token starts with xoxb-, and the app token with xapp-.",
    "missing_scope": "Create the app from the manifest that `turnout slack-manifest` prints.",
}
_TRANSIENT = frozenset({"ratelimited", "internal_error", "fatal_error", "service_unavailable", "request_timeout"})


def web_client(home: Home) -> "WebClient":
    """A client with the bot token. It waits out a rate limit, and repeats no other request."""
    if not find_spec("slack_sdk"):
        message = "Slack needs another package. Install it with: pip install 'turnout[slack]'"
        raise Refusal(ErrorCode.MISSING_EXTRA, message)
    from slack_sdk import WebClient
    from slack_sdk.http_retry.builtin_handlers import RateLimitErrorRetryHandler

    return WebClient(
        home.secrets.get(SLACK_BOT_TOKEN).strip(),
        base_url=os.environ.get(API_VARIABLE, "").strip() or DEFAULT_API,
        retry_handlers=[RateLimitErrorRetryHandler(max_retry_count=RATE_LIMIT_RETRIES)],
    )


@contextmanager
def explained_errors() -> Iterator[None]:
    """Raise a Refusal, with a remedy, if Slack rejects a request, and an OSError if trying again may help."""
    from http.client import HTTPException

    from slack_sdk.errors import SlackApiError

    try:
        yield
    except HTTPException as error:
        raise ConnectionError("Slack's answer was cut off") from error
    except SlackApiError as error:
        code = str(error.response.get("error"))[:100]
        if error.response.status_code != 200 or code in _TRANSIENT:
            raise ConnectionError(f"Slack answered {error.response.status_code}") from None
        raise Refusal(ErrorCode.SLACK_ERROR, f'Slack answered "{code}". {_REMEDIES.get(code, "")}'.strip()) from None
