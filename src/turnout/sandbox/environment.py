"""The few variables that a step's process takes from Turnout's own environment."""

import os
from collections.abc import Iterable

CA_VARIABLES = (
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
)
PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
LOCALE_VARIABLES = (
    "LANG",
    "LANGUAGE",
    *(f"LC_{part}" for part in ("ALL", "COLLATE", "CTYPE", "MESSAGES", "MONETARY", "NUMERIC", "TIME")),
)
ALWAYS_INHERITED = ("PATH", "TZ", *LOCALE_VARIABLES, *CA_VARIABLES)


def inherited_environment(pass_env: Iterable[str], *, network: bool = True) -> dict[str, str]:
    """A proxy's address may hold a password, so a process without the network does not get it."""
    proxies = (*PROXY_VARIABLES, *map(str.lower, PROXY_VARIABLES)) if network else ()
    return {name: os.environ[name] for name in (*ALWAYS_INHERITED, *proxies, *pass_env) if name in os.environ}
