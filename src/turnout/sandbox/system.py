"""The parts of the machine that every process may use.

These are allowlists, because /etc, /opt and /usr/src also hold keys and other people's work.
"""

import os
import sys
from functools import cache
from glob import glob

from turnout.sandbox.environment import CA_VARIABLES
from turnout.sandbox.policy import INSTALLATION

DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")

PREFIXES = ("/", "/usr", "/usr/local", "/opt/homebrew", "/home/linuxbrew/.linuxbrew")
IN_A_PREFIX = "bin sbin lib lib32 lib64 libexec include share Cellar pyvenv.cfg ssl/*.pem ssl/openssl.cnf"
IN_ETC = """
    ld.so.cache ld-musl-* alternatives os-release debian_version localtime timezone locale.alias mime.types magic
    passwd group nsswitch.conf hosts host.conf resolv.conf gai.conf services protocols
    ssl/certs ssl/cert.pem ssl/openssl.cnf ca-certificates pki/ca-trust pki/tls/certs pki/tls/openssl.cnf
    crypto-policies gnutls ssh/ssh_config ssh/ssh_config.d ssh/ssh_known_hosts gitconfig gitattributes
    fonts terminfo python3* perl java* ImageMagick* matplotlibrc
"""
ELSEWHERE = "/nix/store /var/cache/fontconfig /sys/devices/system/cpu /sys/fs/cgroup /sys/kernel/mm"


@cache
def system_paths() -> tuple[str, ...]:
    """Real paths of programs, libraries, certificates and the settings that they need, this Python's included."""
    prefixes = {*PREFIXES, sys.prefix, sys.exec_prefix, sys.base_prefix, sys.base_exec_prefix}
    paths = [
        *(path for prefix in prefixes for path in _glob_all(prefix, IN_A_PREFIX)),
        *_glob_all("/etc", IN_ETC),
        *_glob_all("/", ELSEWHERE),
        *(os.environ[name] for name in CA_VARIABLES if os.environ.get(name)),
        *map(str, INSTALLATION),
        sys.executable,
    ]
    real = {os.path.realpath(path) for path in paths}
    folders = tuple(f"{path}/" for path in real)
    return tuple(sorted(path for path in real if not path.startswith(folders)))  # each costs a rule at every start


def _glob_all(folder: str, patterns: str) -> list[str]:
    return [os.path.join(folder, found) for pattern in patterns.split() for found in glob(pattern, root_dir=folder)]
