"""Findings about where notifications, backups and pages go."""

from collections.abc import Iterator

from turnout.workflow.checks.finding import ConditionalFinding, Finding
from turnout.workflow.definition import Workflow
from turnout.workflow.delivery import secret_name
from turnout.workflow.snapshot import MANIFEST


def unset_destination_secrets(workflow: Workflow) -> Iterator[ConditionalFinding]:
    """Report destinations whose secret is not set. A run still starts, and its delivery then reports the error."""
    manifest = workflow.manifest
    settings = {
        "notifications.urls": manifest.notifications.urls,
        "backup.destinations": manifest.backup.destinations,
        "publish.destinations": manifest.publish.destinations,
    }
    for setting, addresses in settings.items():
        for name in filter(None, map(secret_name, addresses)):
            problem = f"needs the secret {name}, which is not set. Set it with: turnout secrets set {name}"
            yield ConditionalFinding(
                Finding("missing-secret", "error", None, f"{MANIFEST}: {setting} {problem}"), unless_secret=name
            )
