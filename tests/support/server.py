"""A real `turnout serve` process, and a client for it."""

import json
import re
import ssl

import httpx2

from support.site import eventually

NO_CERTIFICATES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
"""The server speaks plain HTTP, and loading the system's certificates for each client is slow."""


class Server:
    def __init__(self, site, *options, folder=None, **popen):
        self.process = site.start("serve", folder or site.flows, "--port", 0, *options, **popen)
        self.url, self.token = eventually(self._link).groups()
        settings = {"base_url": self.url, "trust_env": False, "timeout": 60, "verify": NO_CERTIFICATES}
        self.stranger = httpx2.Client(**settings)
        self.http = httpx2.Client(**settings, headers={"Authorization": f"Bearer {self.token}"})

    def _link(self):
        assert self.process.poll() is None, self.log
        return re.search(r"(http://127.0.0.1:\d+)/#token=(\S+)\n", self.log)

    @property
    def log(self):
        return self.process.log.read_text()

    def call(self, operation, status=200, /, **arguments):
        reply = self.http.post(f"/api/ops/{operation}", json=arguments)
        assert reply.status_code == status, (reply.text, self.log)
        return reply.json()

    def run(self, workflow="flow", **arguments):
        return self.call("run_full_workflow", workflow=workflow, **arguments)["run_id"]

    def until(self, run_id, status):
        return eventually(lambda: (run := self.call("get_run", run_id=run_id))["status"] == status and run)

    def events(self, run_id, **headers):
        """Yields (id, entry). Closing the generator drops the connection."""
        with self.http.stream("GET", f"/api/runs/{run_id}/events", headers=headers) as reply:
            for event in httpx2.EventSource(reply):
                if event.data:
                    yield int(event.id), json.loads(event.data)
