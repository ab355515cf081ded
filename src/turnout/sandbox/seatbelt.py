"""Translates a policy into a profile for macOS's sandbox-exec, in which the last rule that matches wins."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from turnout.sandbox.policy import Policy
from turnout.sandbox.system import DEVICES, system_paths

SANDBOX_EXEC = "/usr/bin/sandbox-exec"
SYSTEM = (
    "/System/Library",
    "/System/Cryptexes",
    "/System/Volumes/Preboot/Cryptexes",
    "/Library/Apple",
    "/Library/Developer/CommandLineTools",
    "/Library/Frameworks",
    "/private/var/db/timezone",
    "/private/var/select",
)
BASE = """(version 1)
(deny default)
(allow process-fork process-exec sysctl-read file-read-metadata ipc-posix-sem ipc-posix-shm)
(allow signal process-info* (target same-sandbox))
(allow file-read-data (literal "/"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))"""
NETWORK = """(allow system-socket)
(allow network-bind network-inbound (local ip))
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.SystemConfiguration.configd"))"""


def sandboxed_command(argv: Sequence[str], policy: Policy) -> list[str]:
    """The command that runs `argv` under the policy. Paths go as parameters, so none is read as part of the profile."""
    parameters: list[str] = []

    def rule(head: str, paths: Iterable[str | Path], match: str = "subpath") -> str:
        filters = []
        for path in paths:
            name = f"P{len(parameters)}"
            parameters.append(f"-D{name}={path}")
            filters.append(f'({match} (param "{name}"))')
        return f"({head} {' '.join(filters)})" if filters else ""

    rules = [
        BASE,
        NETWORK if policy.network else "",
        rule("allow file-read* file-map-executable", (*SYSTEM, *system_paths(), *policy.read, *policy.write)),
        rule("allow file-read* file-write*", (*DEVICES, "/dev/fd", *policy.write)),
        rule("allow network-outbound", policy.sockets),
        rule("deny file-write*", policy.unwritable),
        rule("deny file-read* file-write* network-outbound", policy.hidden),
        rule("deny file-read-data", policy.withheld),
        rule("deny file-read-data", policy.guard.changed() if policy.guard else ()),
        # Rules match by path, so renaming a folder above a closed path would open its files.
        rule("deny file-write-unlink", _ancestors(policy.unwritable), match="literal"),
    ]
    return [SANDBOX_EXEC, *parameters, "-p", "\n".join(filter(None, rules)), "--", *argv]


def _ancestors(paths: Iterable[Path]) -> list[Path]:
    return sorted({parent for path in paths for parent in path.parents})
