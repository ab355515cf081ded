"""How GitHub, Stripe, Slack and Standard Webhooks sign a call, name a delivery and test an address."""

import hmac
import os
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, assert_never

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.scheduling.webhook_payloads import Payload, read_payload

Signature = Literal["github", "stripe", "slack", "standard"]
Headers = Mapping[str, str]
"""With names in lower case."""

TOLERANCE_SECONDS = 300
"""How old a signed timestamp may be. Stripe, Slack and Standard Webhooks all advise five minutes."""


@dataclass(frozen=True)
class Delivery:
    """An authenticated call that is to start a run."""

    payload: Payload
    id: str | None
    """It is the same when the call is repeated."""
    variables: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Handshake:
    """A call with which a sender tests the address. It starts nothing, and gets this text as its reply."""

    reply: str = ""


def read_signed(kind: Signature, secret: str, headers: Headers, body: bytes) -> Delivery | Handshake:
    """Verify a call's signature, and only then read its body."""
    match kind:
        case "github":
            return _github(secret, headers, body)
        case "stripe":
            return _stripe(secret, headers, body)
        case "slack":
            return _slack(secret, headers, body)
        case "standard":
            return _standard(secret, headers, body)
        case _:
            assert_never(kind)


def _github(secret: str, headers: Headers, body: bytes) -> Delivery | Handshake:
    """GitHub signs no time, so only the delivery's id shows that a call is a repeat."""
    _verify([_header(headers, "X-Hub-Signature-256")], f"sha256={_hmac(secret, body)}")
    if (event := headers.get("x-github-event")) == "ping":
        return Handshake()
    variables = {"GITHUB_EVENT": event} if event else {}
    return Delivery(_payload(headers, body), _header(headers, "X-GitHub-Delivery"), variables)


def _stripe(secret: str, headers: Headers, body: bytes) -> Delivery:
    """While a secret is being rolled, the header has a signature for the old one and one for the new."""
    parts = [part.strip().partition("=")[::2] for part in _header(headers, "Stripe-Signature").split(",")]
    timestamp = dict(parts).get("t", "")
    signature = _hmac(secret, f"{timestamp}.".encode() + body)
    _verify((value for scheme, value in parts if scheme == "v1"), signature)
    _verify_recent(timestamp)
    payload = _payload(headers, body)
    return Delivery(payload, payload.text("id") or signature)


def _slack(secret: str, headers: Headers, body: bytes) -> Delivery | Handshake:
    if b"ssl_check=1" in body[:200].split(b"&"):  # Slack's test of the certificate, which is not always signed
        return Handshake()
    timestamp = _header(headers, "X-Slack-Request-Timestamp")
    signature = "v0=" + _hmac(secret, f"v0:{timestamp}:".encode() + body)
    _verify([_header(headers, "X-Slack-Signature")], signature)
    _verify_recent(timestamp)
    payload = _payload(headers, body)
    if payload.text("type") in ("url_verification", "app_rate_limited"):
        return Handshake(payload.text("challenge"))
    # Only events have an id. Slack never sends a command or an interaction again, so a repeat has the same signature.
    return Delivery(payload, payload.text("event_id") or signature)


def _standard(secret: str, headers: Headers, body: bytes) -> Delivery:
    from standardwebhooks.webhooks import EmptyWebhookSecretError, Webhook, WebhookVerificationError

    # Svix, on which the standard is based, names the same three headers in its own way.
    named = {name.replace("svix-", "webhook-"): value for name, value in headers.items()}
    try:
        verifier = Webhook(secret)
    except (ValueError, EmptyWebhookSecretError):
        raise _unauthorized(
            'The webhook\'s secret is not base64. Store it as the sender shows it: "whsec_...".'
        ) from None
    try:
        verifier.verify(body, named, json_parse=False)
    except WebhookVerificationError as error:
        raise _unauthorized(f"{error}. Check the webhook's secret, and the server's clock.") from None
    return Delivery(_payload(headers, body), named["webhook-id"])


def _payload(headers: Headers, body: bytes) -> Payload:
    return read_payload(body, headers.get("content-type", ""))


def _hmac(secret: str, message: bytes) -> str:
    return hmac.new(os.fsencode(secret), message, "sha256").hexdigest()


def _header(headers: Headers, name: str) -> str:
    if not (value := headers.get(name.lower())):
        raise _unauthorized(f"The call has no {name} header. This webhook takes only signed calls from its sender.")
    return value


def _verify(signatures: Iterable[str], expected: str) -> None:
    if not any(hmac.compare_digest(signature.encode(), expected.encode()) for signature in signatures):
        raise _unauthorized("The signature does not match. Give the sender and the webhook the same secret.")


def _verify_recent(timestamp: str) -> None:
    is_time = timestamp.isdecimal() and len(timestamp) < 20
    if not is_time or abs(time.time() - int(timestamp)) > TOLERANCE_SECONDS:
        raise _unauthorized("The call was not signed within five minutes of now. Check the server's clock.")


def _unauthorized(message: str) -> Refusal:
    return Refusal(ErrorCode.UNAUTHORIZED, message)
