"""Secrets, encrypted at rest with a key that is kept apart from the database."""

import hmac
import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, suggestion
from turnout.store.credentials import MIN_KEY_LENGTH, own_credentials, passed_credentials
from turnout.store.database import Database
from turnout.store.locks import exclusive
from turnout.store.masking import MIN_LENGTH, Mask

if TYPE_CHECKING:
    from cryptography.fernet import Fernet

KEY_VARIABLE = "TURNOUT_SECRETS_KEY"
TOKEN_VARIABLE = "TURNOUT_TOKEN"
MAX_BYTES = 64 * 1024


class Secrets:
    """The secrets of one home. Values are encrypted with Fernet."""

    def __init__(self, db: Database, key_file: Path) -> None:
        self._db = db
        self._key_file = key_file
        self._token_file = key_file.with_name("token")
        self._masks: dict[tuple[str, ...], Mask] = {}

    def names(self) -> list[str]:
        return [row["name"] for row in self._db.rows("SELECT name FROM secrets ORDER BY name")]

    def get(self, name: str) -> str:
        if row := self._db.row("SELECT value FROM secrets WHERE name = ?", [name]):
            return self._decrypt(row["value"])
        raise Refusal(
            ErrorCode.MISSING_SECRET, f'There is no secret "{name}". Store it with: turnout secrets set {name}'
        )

    def set(self, name: str, value: str) -> None:
        if len(value.strip()) < MIN_LENGTH or "\0" in value or len(os.fsencode(value)) > MAX_BYTES:
            raise Refusal(
                ErrorCode.INVALID_SECRET,
                f"A secret is text of {MIN_LENGTH} characters to {MAX_BYTES >> 10} KB; a shorter one could not be "
                "masked without garbling logs. Use a variable for that, and base64 for binary data.",
            )
        # Reading the others proves that the key is the one that they were stored with.
        for other in self._db.rows("SELECT value FROM secrets WHERE name <> ? LIMIT 1", [name]):
            self._decrypt(other["value"])
        self._db.execute(
            "INSERT INTO secrets (name, value) VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value",
            [name, self._cipher(create=True).encrypt(os.fsencode(value)).decode()],
        )

    def replace(self, name: str, expected: str, value: str) -> bool:
        """Store `value` only if the secret is still `expected`, atomically. Returns whether it was stored."""
        row = self._db.row("SELECT value FROM secrets WHERE name = ?", [name])
        if not row or self._decrypt(row["value"]) != expected:
            return False
        encrypted = self._cipher().encrypt(os.fsencode(value)).decode()
        update = "UPDATE secrets SET value = ? WHERE name = ? AND value = ?"
        return bool(self._db.execute(update, [encrypted, name, row["value"]]))

    def delete(self, name: str) -> None:
        if not self._db.execute("DELETE FROM secrets WHERE name = ?", [name]):
            raise Refusal(ErrorCode.MISSING_SECRET, f'There is no secret "{name}". {suggestion(name, self.names())}')

    def server_token(self) -> str:
        """The token in TURNOUT_TOKEN, or else the home's own, which is generated on first use."""
        if given := os.environ.get(TOKEN_VARIABLE, "").strip():
            return given
        _write_key_once(self._token_file, os.urandom(24).hex().encode())
        return self._token_file.read_text().strip()

    def mask(self) -> Mask:
        """A mask that hides every stored secret, the server's token, and the credentials in the environment."""
        rows = self._db.rows("SELECT name, value FROM secrets")
        passed = self._passed_variables()
        version = (*(row["value"] for row in rows), *passed)
        if (mask := self._masks.get(version)) is None:
            stored = {row["name"]: self._decrypt(row["value"]) for row in rows}
            mask = Mask(self._credentials | passed_credentials(passed) | stored)
            self._masks = {version: mask}
        return mask

    def record_passed_variables(self, names: Iterable[str]) -> None:
        """Remember that a step gets these environment variables, so that `mask` hides the credentials among them."""
        for name in set(names).difference(self._passed_variables()):
            self._db.execute("INSERT INTO passed_variables (name) VALUES (?) ON CONFLICT (name) DO NOTHING", [name])

    def _passed_variables(self) -> list[str]:
        return [row["name"] for row in self._db.rows("SELECT name FROM passed_variables ORDER BY name")]

    def derived_key(self, purpose: str, *, create: bool = False) -> bytes:
        """A 64-byte key for one purpose, derived from the secrets key. With `create`, a missing key is generated."""
        self._cipher(create=create)  # refuses a key that is missing or malformed
        key = os.environ.get(KEY_VARIABLE, "").encode() or self._key_file.read_bytes()
        return hmac.digest(key.strip(), purpose.encode(), "sha512")

    @cached_property
    def _credentials(self) -> dict[str, str]:
        token = self._token_file.read_text().strip() if self._token_file.exists() else ""
        return own_credentials() | ({"SERVER_TOKEN": token} if len(token) >= MIN_KEY_LENGTH else {})

    def _decrypt(self, token: str) -> str:
        from cryptography.fernet import InvalidToken

        try:
            return os.fsdecode(self._cipher().decrypt(token))
        except InvalidToken:
            raise self._wrong_key() from None

    def _cipher(self, *, create: bool = False) -> "Fernet":
        from cryptography.fernet import Fernet

        key = os.environ.get(KEY_VARIABLE)
        if create and not key:
            _write_key_once(self._key_file, Fernet.generate_key())
        try:
            return Fernet(key or self._key_file.read_bytes())
        except (OSError, ValueError):
            raise self._wrong_key() from None

    def _wrong_key(self) -> Refusal:
        return Refusal(
            ErrorCode.SECRETS_KEY,
            f"The secrets cannot be decrypted with the key in {KEY_VARIABLE} or {self._key_file}. Supply the Fernet "
            "key that they were stored with, or remove each with `turnout secrets delete NAME` and store it again.",
        )


def _write_key_once(path: Path, key: bytes) -> None:
    """Write the key to a private file, unless that holds one already."""
    path.touch(mode=0o600)
    with exclusive(path), path.open("ab", buffering=0) as file:
        if file.tell() == 0:
            file.write(key)
            os.fsync(file.fileno())
