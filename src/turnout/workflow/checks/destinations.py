"""Findings about where notifications, backups and pages go."""

from collections.abc import Iterable, Iterator

from turnout.workflow.checks.finding import ConditionalFinding, Detail, Finding
from turnout.workflow.definition import Workflow
from turnout.workflow.delivery import SLACK_APP_TOKEN, SLACK_BOT_TOKEN, secret_name
from turnout.workflow.snapshot import MANIFEST


def unset_destination_secrets(workflow: Workflow) -> Iterator[ConditionalFinding]:
    """Report destinations whose secret is not set. A run still starts, and its delivery then reports the error."""
    manifest = workflow.manifest
    secrets: dict[str, Iterable[str | None]] = {
        "notifications.urls": map(secret_name, manifest.notifications.urls),
        "notifications.slack_channel": (SLACK_BOT_TOKEN, SLACK_APP_TOKEN)
        if manifest.notifications.slack_channel
        else (),
        "backup.destinations": map(secret_name, manifest.backup.destinations),
        "publish.destinations": map(secret_name, manifest.publish.destinations),
    }
    for setting, names in secrets.items():
        for name in filter(None, names):
            problem = f"needs the secret {name}, which is not set. Set it with: turnout secrets set {name}"
            details: dict[str, Detail] = {"cause": setting.partition(".")[0], "name": name}
            finding = Finding("missing-secret", "error", None, f"{MANIFEST}: {setting} {problem}", details=details)
            yield ConditionalFinding(finding, unless_secret=name)
