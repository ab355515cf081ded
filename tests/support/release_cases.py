"""Cases recorded by one release, which every later release must pass. `make keep-release` adds them."""

import os
import shutil
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from support import model as stand_in
from support.api import serving_api
from support.batches import for_each
from support.model import call
from support.plans import ask, branch
from support.releases import RELEASES
from support.site import Site, agent, script, writes

LOAD = """\
import sqlite3
with sqlite3.connect(os.environ["DB_PATH"]) as db:
    db.execute("create table if not exists orders (id integer primary key, total real)")
    db.execute("insert into orders (total) values (?)", [float(Path(sys.argv[1]).read_text())])
    Path("sum.json").write_text(json.dumps({"sum": db.execute("select sum(total) from orders").fetchone()[0]}))
"""
COPY = 'Path("copy.txt").write_text(Path(sys.argv[1]).read_text())\n'
FETCH = """\
import time, urllib.request
price = json.load(urllib.request.urlopen(f"{URL}/price?item={os.environ['VAR_ITEM_KEY']}"))
urllib.request.urlopen(f"{URL}/total", json.dumps({"total": 2 * price, "at": time.time()}).encode()).read()
"""
HAS_SUM = {"files": [{"file_name": "sum.json", "json_checks": [{"path": "$.sum", "value_type": "number"}]}]}


def _record(site, flow, name, run):
    site.api.call("record_case", workflow=str(flow), run_id=run.run_id, name=name)


def _database(site, model):
    load = script("load", code=LOAD, context_dependencies="price.txt", validation_schema=HAS_SUM)
    flow = site.workflow([load], "database", files={"price.txt": "2.5"})
    for name in ("empty", "second-row"):
        _record(site, flow, name, site.api.run(flow))


def _agent(site, model):
    model.says(
        [call("list_files", path="../gather"), call("read_file", path="../gather/facts.json")],
        call("mutate_workflow_db", sql="create table notes as select 'Ada' as name"),
        call("query_workflow_db", sql="select * from notes"),
        call("run_shell", command="echo made > made.txt"),
        call("write_file", path="note.md", content="Dear Bob\n"),
        call("edit_file", path="note.md", old_text="Bob", new_text="Ada"),
    )
    gather = script("gather", code=writes("facts.json", {"name": "Ada"}), context_output="facts.json")
    write = agent("write", context_dependencies="facts.json", context_output="note.md", items=[{"message": "Sure?"}])
    flow = site.workflow([gather, write], "agent", files={"soul/soul.md": "Write kind letters."})
    _record(site, flow, "tools", site.api.run(flow))

    model.says("Done.", call("write_file", path="sum.json", content='{"sum": 3}'))
    flow = site.workflow([agent("add", context_output="sum.json", validation_schema=HAS_SUM)], "gate")
    _record(site, flow, "second-try", site.api.run(flow))


def _person(site, model):
    steps = [
        script("draft", code=writes("draft.json", "Dear Ada"), context_output="draft.json"),
        branch("approve", {"yes": "sign", "no": "end"}, route_source="human", context_dependencies="draft.json"),
        ask("sign", context_output="response.json"),
        script("send", code=COPY, context_dependencies="sign/response.json"),
    ]
    flow = site.workflow(steps, "person")
    _record(site, flow, "declined", site.api.answer(site.api.run(flow).questions[0].id, "no", note="Too short."))
    approved = site.api.answer(site.api.run(flow).questions[0].id, "yes")
    _record(site, flow, "approved", site.api.answer(approved.questions[0].id, "Bob"))


def _failures(site, model):
    failing = {
        "exception": script("work", code='{}["total"]'),
        "wrong-value": script("work", code=writes("sum.json", {"sum": "three"}), validation_schema=HAS_SUM),
    }
    for name, step in failing.items():
        flow = site.workflow([step], name, configs={"work": {"lock_code": True}})
        _record(site, flow, "failed", site.api.run(flow))


def _batch(site, model):
    """Each item calls an API, sends it a volatile value and gets a typed answer."""
    model.reply = lambda request: '{"kind": "fruit"}'
    schema = {"type": "object", "properties": {"kind": {"type": "string"}}, "required": ["kind"]}
    with serving_api() as api:
        api.routes.update({"/price": 3, "/total": {}})
        fetch = script("fetch", code=f"URL = {api.url!r}\n{FETCH}")
        steps = [fetch, agent("sort", context_output="kind.json", output_schema=schema)]
        flow = site.workflow([for_each(steps)], "batch", files={"items.json": ["apple", "pear"]})
        run = site.api.run(flow)
    assert run.status == "completed", run.error
    _record(site, flow, "two-items", run)


def keep(folder):
    with (
        tempfile.TemporaryDirectory() as root,
        stand_in.serving() as model,
        closing(Site(Path(root).resolve())) as site,
    ):
        os.environ.pop("TURNOUT_DATABASE_URL", None)
        os.environ.update(TURNOUT_MODEL="openai-chat:gpt-4o")
        os.environ.update(OPENAI_BASE_URL=f"{model.url}/v1", OPENAI_API_KEY=stand_in.KEY)
        for record in (_database, _agent, _person, _failures, _batch):
            record(site, model)
        shutil.rmtree(folder, ignore_errors=True)
        for flow in site.flows.iterdir():
            shutil.rmtree(flow / "runs")
            shutil.rmtree(flow / "db")
            shutil.copytree(flow, folder / flow.name, ignore=shutil.ignore_patterns(".turnout"))


if __name__ == "__main__":
    keep(RELEASES / version("turnout") / "cases")
