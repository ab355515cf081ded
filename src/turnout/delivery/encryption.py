"""Encryption for the parts of a backup that contain a secret."""

import zlib
from functools import cached_property
from typing import TYPE_CHECKING

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.store.secrets import KEY_VARIABLE, Secrets

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESSIV


class Cipher:
    """AES-SIV, keyed from the secrets key. Equal input gives equal output, so backups share encrypted chunks too."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets

    def encrypt(self, data: bytes) -> bytes:
        return self._encryptor.encrypt(zlib.compress(data, 1), None)

    def decrypt(self, data: bytes) -> bytes:
        from cryptography.exceptions import InvalidTag

        try:
            return zlib.decompress(self._decryptor.decrypt(data, None))
        except (InvalidTag, Refusal):
            raise Refusal(
                ErrorCode.SECRETS_KEY,
                "Parts of this backup contain a secret, and are encrypted with the secrets key of the home that made "
                f"it. Set {KEY_VARIABLE} to that key (it is in that home's secrets.key). If the key is lost, add "
                "--masked to restore with [secret:NAME] in those places.",
            ) from None

    @cached_property
    def _encryptor(self) -> "AESSIV":
        # An API key in the environment is a secret too, so a home with no stored secret may have no key yet.
        return self._algorithm(create_key=True)

    @cached_property
    def _decryptor(self) -> "AESSIV":
        return self._algorithm(create_key=False)

    def _algorithm(self, *, create_key: bool) -> "AESSIV":
        from cryptography.hazmat.primitives.ciphers.aead import AESSIV

        return AESSIV(self._secrets.derived_key("backup", create=create_key))
