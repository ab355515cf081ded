"""A browser's sign-in, which is stored as a secret in Playwright's storage-state format."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.store.secrets import MAX_BYTES


def _is_none(value: object) -> bool:
    return value is None


class StoredItem(BaseModel, extra="allow"):
    """An entry of a site's local storage."""

    name: str
    value: str


class Cookie(StoredItem):
    domain: str
    path: str = "/"
    # Playwright would refuse another value of these, but only once a run has started.
    expires: float | None = Field(None, exclude_if=_is_none)
    sameSite: Literal["Strict", "Lax", "None"] | None = Field(None, exclude_if=_is_none)  # noqa: N815


class OriginStorage(BaseModel, extra="allow"):
    origin: str
    localStorage: list[StoredItem] = []  # noqa: N815


class StorageState(BaseModel):
    """The cookies and the local storage of a browser."""

    cookies: list[Cookie]
    origins: list[OriginStorage] = []

    def shrink(self) -> list[str]:
        """Drop the largest entries of local storage until the state fits in a secret, and return their names.

        Sites keep large caches there, and their tokens are short.
        """
        dropped, excess = [], len(self.model_dump_json().encode()) - MAX_BYTES
        entries = [
            (len(item.model_dump_json().encode()), item, each) for each in self.origins for item in each.localStorage
        ]
        for size, item, storage in sorted(entries, key=lambda entry: -entry[0]):
            if excess > 0:
                storage.localStorage.remove(item)
                dropped.append(item.name)
                excess -= size
        return dropped


def parse_state(text: str, source: str, remedy: str) -> StorageState:
    try:
        return StorageState.model_validate_json(text)
    except ValidationError as error:  # whose whole message would quote the cookies
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}" if first["loc"] else first["msg"]
        raise Refusal(
            ErrorCode.INVALID_BROWSER_SESSION,
            f'{source} is not a storage state, which is JSON with a list of "cookies" ({cause}). {remedy}',
        ) from None


def merged_state(sessions: Mapping[str, str]) -> dict[str, Any]:
    """One storage state with all of these sign-ins, which are given by name."""
    states = [
        parse_state(text, f"The secret {name}", f"Sign in with: turnout browser login {name} URL").model_dump()
        for name, text in sessions.items()
    ]
    return {key: [entry for state in states for entry in state[key]] for key in ("cookies", "origins")}
