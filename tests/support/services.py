"""Real servers on loopback, from the PATH. `make test-cluster` and `make test-heavy` install them."""

import json
import os
import pwd
import random
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def free_port():
    """Below the range that outgoing connections take, so that it is still free after a restart."""
    while True:
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port := random.SystemRandom().randrange(15_000, 30_000)))
            except OSError:
                continue
            return port


class Service:
    stop_signal = signal.SIGKILL

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="turnout-service-"))
        self.port = free_port()
        self.process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait()

    def restart(self):
        self.stop()
        self.start()

    def _launch(self, command, probe, **options):
        """Start the server, and wait until the `probe` command succeeds."""
        with (log := self.folder / "log").open("a") as file:
            self.process = subprocess.Popen(command, stdout=file, stderr=file, cwd=self.folder, **options)
        deadline = time.monotonic() + 120
        while subprocess.run(probe, capture_output=True).returncode:
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()[-3000:]}")
            time.sleep(0.1)


class Postgres(Service):
    stop_signal = signal.SIGQUIT  # as in a crash: no goodbyes, and recovery at the next start

    def __init__(self, *, fsync=False):
        super().__init__()
        self._settings = {"listen_addresses": "127.0.0.1", "unix_socket_directories": "", "fsync": fsync}
        self._user = {}
        if os.geteuid() == 0:  # which PostgreSQL refuses to be
            nobody = pwd.getpwnam("nobody")
            self._user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
        command = [
            "initdb",
            "--no-sync",
            "--auth=trust",
            "--username=turnout",
            "--encoding=UTF8",
            "--no-locale",
            "data",
        ]
        subprocess.run(command, cwd=self.folder, check=True, stdout=subprocess.DEVNULL, **self._user)

    def start(self):
        settings = [f"--{name}={value}" for name, value in self._settings.items()]
        probe = ["pg_isready", "--dbname", self.url("postgres")]
        self._launch(["postgres", "-D", "data", "-p", str(self.port), *settings], probe, **self._user)

    def url(self, database):
        return f"postgresql://turnout:pa55-of-the-database@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        self._execute(f"CREATE DATABASE {(name := f'test_{os.urandom(6).hex()}')}")
        return self.url(name)

    def drop(self, url):
        self._execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def _execute(self, sql):
        import psycopg

        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(sql)


class Temporal(Service):
    @property
    def address(self):
        return f"127.0.0.1:{self.port}"

    def start(self):
        options = ["--ip", "127.0.0.1", "--port", str(self.port), "--db-filename", "temporal.db", "--headless"]
        pragmas = ["--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=NORMAL"]
        self._launch(
            ["temporal", "server", "start-dev", *options, *pragmas],
            self._command("workflow", "count"),
            env=os.environ | {"TEMPORAL_VERSION_CHECK_DISABLED": "1"},
        )

    def cli(self, *words):
        return subprocess.run(self._command(*words), capture_output=True, text=True, check=True).stdout

    def _command(self, *words):
        return ["temporal", *words, "--address", self.address, "--disable-config-file", "--disable-config-env"]


def _answers(url):
    """A probe that succeeds once a server answers at this address."""
    code = "import sys, urllib.request as r; r.build_opener(r.ProxyHandler({})).open(sys.argv[1])"
    return [sys.executable, "-c", code, url]


class Mailpit(Service):
    def __init__(self):
        super().__init__()
        self.smtp_port, self.url = free_port(), f"http://127.0.0.1:{self.port}"

    def start(self):
        addresses = ["--listen", f"127.0.0.1:{self.port}", "--smtp", f"127.0.0.1:{self.smtp_port}"]
        options = ["--database", "mail.db", "--disable-version-check", "--smtp-disable-rdns"]
        self._launch(["mailpit", *addresses, *options], _answers(f"{self.url}/readyz"))

    def address_of(self, name):
        return f"mailto://127.0.0.1:{self.smtp_port}?from=turnout@example.com&to={name}@example.com"


class Ntfy(Service):
    """A server that needs a login, except to post to Turnout's reply topic, as the manual says to set it up."""

    LOGIN = ("ada", "made-up-password")

    def __init__(self):
        super().__init__()
        self.url = f"http://127.0.0.1:{self.port}"
        settings = {
            "listen-http": f"127.0.0.1:{self.port}",
            "cache-file": "cache.db",
            "auth-file": "auth.db",
            "auth-default-access": "deny-all",
        }
        (self.folder / "server.yml").write_text(json.dumps(settings))

    def __enter__(self):
        self.start()
        name, password = self.LOGIN
        self._cli("user", "add", name, env=os.environ | {"NTFY_PASSWORD": password})
        self._cli("access", name, "phone", "read-write")
        self._cli("access", name, "turnout-replies-*", "read-write")
        self._cli("access", "everyone", "turnout-replies-*", "write-only")
        return self

    def start(self):
        self._launch(["ntfy", "serve", "--config", "server.yml"], _answers(f"{self.url}/v1/health"))

    def _cli(self, command, *words, **options):
        subprocess.run(["ntfy", command, "--config", "server.yml", *words], cwd=self.folder, check=True, **options)
