"""Records that one release left, which every later release must open and carry on. `make keep-release` adds them.

The database is kept as SQL text, with a placeholder where the site's own folder was.
"""

import os
import shutil
import sqlite3
import tempfile
from base64 import urlsafe_b64encode
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from support import model as stand_in
from support.batches import NOTE_KEY, for_each
from support.plans import ask, branch
from support.schedules import schedule
from support.site import Site, agent, script

RELEASES = Path(__file__).parents[1] / "reliability/releases"
PLACEHOLDER = "/SITE"
SECRETS_KEY = urlsafe_b64encode(bytes(32)).decode()

SEND = """\
Path("sent.txt").write_text(Path(sys.argv[1]).read_text())
assert os.environ["SECRET_TOKEN"] == "not-a-real-token"
"""
STEPS = [
    script("gather"),
    agent("draft", context_output="draft.txt"),
    branch("approve", {"yes": "send", "no": "end"}, route_source="human", context_dependencies="draft.txt"),
    script("send", code=SEND, context_dependencies="draft.txt"),
]
ITEM_STEPS = [ask("approve"), {"type": "wait", "id": "pause", "hours": 1}, script("pay", code=NOTE_KEY)]


def unpack(release, site, name="flow"):
    shutil.copytree(release / name, site.flows / name)
    site.home.mkdir()
    with closing(sqlite3.connect(site.home / "turnout.sqlite")) as db:
        db.executescript((release / "turnout.sql").read_text().replace(PLACEHOLDER, str(site.root)))


def _leave_runs(site, model):
    """One that waits for a person, and one that a provider failed in the middle of a conversation."""
    site.api.call("set_secret", name="TOKEN", value="not-a-real-token")
    manifest = {"id": "kept", "schedules": [schedule()]}
    flow = site.workflow(STEPS, manifest=manifest, configs={"send": {"selected_secrets": ["TOKEN"]}})
    write = stand_in.call("write_file", path="draft.txt", content="Dear Ada")
    for status, replies in [("waiting", [write]), ("failed", [write, stand_in.Status(400)])]:
        model.says(*replies)
        assert site.api.run(flow).status == status
    return flow


def _leave_batch(site, release):
    """One item has finished, one waits for its timer and one for a person. A backup holds it too, with a secret."""
    files = {"items.json": ["done", "timer", "question"], "db/log.txt": "Bearer not-a-real-token"}
    flow = site.workflow([for_each(ITEM_STEPS, once_per_key=True)], "batch", files=files, manifest={"id": "batch"})
    asked = {question.item_key: question for question in site.api.run(flow).questions}
    for key in ("done", "timer"):
        site.api.answer(asked[key].id, "yes")
    site.api.call("resume_run", run_id=asked["done"].run_id, now=True)
    assert site.api.call("backup_workflow", workflow=flow).status == "completed"
    shutil.copytree(site.home / "backups", release / "batch-backup")
    return flow


def keep(release):
    with (
        tempfile.TemporaryDirectory() as root,
        stand_in.serving() as model,
        closing(Site(Path(root).resolve())) as site,
    ):
        os.environ.pop("TURNOUT_DATABASE_URL", None)
        os.environ.update(TURNOUT_SECRETS_KEY=SECRETS_KEY, TURNOUT_MODEL="openai-chat:gpt-4o")
        os.environ.update(OPENAI_BASE_URL=f"{model.url}/v1", OPENAI_API_KEY=stand_in.KEY)
        shutil.rmtree(release, ignore_errors=True)
        for flow in (_leave_runs(site, model), _leave_batch(site, release)):
            shutil.copytree(flow, release / flow.name, ignore=shutil.ignore_patterns("__pycache__", ".turnout"))
        with closing(sqlite3.connect(site.home / "turnout.sqlite")) as db:
            dump = "".join(f"{statement}\n" for statement in db.iterdump())
        (release / "turnout.sql").write_text(dump.replace(str(site.root), PLACEHOLDER))


if __name__ == "__main__":
    keep(RELEASES / version("turnout"))
