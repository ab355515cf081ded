"""Finds the credentials in Turnout's own environment and in URLs, so that they are masked like stored secrets."""

import os
import re
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

from turnout.store.masking import MIN_LENGTH

MIN_KEY_LENGTH = 12
"""Shorter keys are placeholders such as "ollama", or settings such as SORT_KEY=name, and are also ordinary words."""
MIN_TOKEN_LENGTH = 20

_OWN_KEY = re.compile(r".*_(API_KEY|AUTH_TOKEN)|TURNOUT_(TOKEN|SECRETS_KEY|DATABASE_URL)")
_PASSWORD_NAME = re.compile(r"PASSW(OR)?D|PASSPHRASE|SECRET|TOKEN$|(^|_)(PASS|PW|PIN)$|_PWD$", re.IGNORECASE)
_KEY_NAME = re.compile(r"KEY|AUTH(?!OR)|TOKEN|CREDENTIAL|COOKIE|WEBHOOK|(^|_)PAT$", re.IGNORECASE)
_GENERATED_VALUE = re.compile(r"(?=.*[a-z])(?=.*[A-Z])(?=.*\d)[^\s/:]+")
_URL_LOGIN = re.compile(r"(?:\w+://|^)(?P<user>[^\s/:]*)(?::(?P<password>[^\s/]*))?@")
_PASSWORD_FIELD = re.compile(r"\b(?:password|pwd)=([^\s;&]+)", re.IGNORECASE)


def own_credentials() -> dict[str, str]:
    """Provider keys, Turnout's own keys and proxy passwords, by a name to show in their place."""
    found = {}
    for name, value in os.environ.items():
        if _OWN_KEY.fullmatch(name) and len(value) >= MIN_KEY_LENGTH:
            found[name] = value
        elif name.upper() in ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"):
            found |= _embedded_passwords(name, value)
    return found


def passed_credentials(names: Iterable[str]) -> dict[str, str]:
    """The credentials among variables that steps get through `pass_env`. Settings such as a region stay readable."""
    found: dict[str, str] = {}
    for name in names:
        value = os.environ.get(name, "").strip()
        found |= _embedded_passwords(name, value)
        if _is_credential(name, value):
            found[name] = value
    return found


def url_credentials(urls: Iterable[str]) -> dict[str, str]:
    """The passwords in URLs, and the parts that look generated, such as the token in tgram://TOKEN/CHAT."""
    found: dict[str, str] = {}
    for number, url in enumerate((url for url in urls if "://" in url), 1):
        found |= _embedded_passwords(f"URL{number}", url)
        tokens = (part for part in re.split(r"[/:@?&=]", url) if len(part) >= MIN_TOKEN_LENGTH)
        found |= {f"URL{number}_TOKEN{n}": part for n, part in enumerate(filter(_GENERATED_VALUE.fullmatch, tokens), 1)}
    return found


def _is_credential(name: str, value: str) -> bool:
    if os.path.isabs(value) and os.path.exists(value):  # such as GOOGLE_APPLICATION_CREDENTIALS
        return False
    if _PASSWORD_NAME.search(name):
        return len(value) >= MIN_LENGTH
    return len(value) >= MIN_KEY_LENGTH and bool(_KEY_NAME.search(name) or _GENERATED_VALUE.fullmatch(value))


def _embedded_passwords(name: str, value: str) -> dict[str, str]:
    spellings = dict.fromkeys(text for text in _password_spellings(value) if len(text) >= MIN_LENGTH)
    return {f"{name}_PASSWORD{number or ''}": text for number, text in enumerate(spellings)}


def _password_spellings(value: str) -> Iterator[str]:
    """The password in a URL or a connection string, as written and as a program would use it."""
    if login := _URL_LOGIN.search(value):
        user, password = login["user"], login["password"]
        if password:
            # With the user's name it is what a Basic header encodes, and long enough to mask if it is short alone.
            yield from (password, unquote(password), unquote(f"{user}:{password}"))
        elif "://" in login[0] and len(user) >= MIN_KEY_LENGTH:  # a token in place of a name
            yield user
    yield from _PASSWORD_FIELD.findall(value)
