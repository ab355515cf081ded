"""A finding with an applied fix, and its pass, exactly as 0.1.0 stored them."""

import json
from pathlib import Path

from support.pulse import MENDED, TOTAL, findings, order
from turnout.pulse.passes import PassRecord
from turnout.store import tables
from turnout.store.home import Home

STORED = json.loads(Path(__file__).with_name("released_records.json").read_text())


def test_a_pass_opens_whole():
    record = PassRecord.model_validate(STORED["passes"])
    assert record.model_dump(mode="json", include=set(STORED["passes"])) == STORED["passes"]


def test_a_finding_opens_and_its_fix_is_verified_by_the_next_run(site):
    flow, db, stored = site.workflow([TOTAL | {"code": MENDED}]), Home(site.home).db, STORED["findings"]
    run = tables.runs.find(db, order(site, flow, "1").run_id)
    body = stored | {"fix": stored["fix"] | {"applied_at": 1}}  # whatever the clock of this machine says
    text = json.dumps(body).replace(stored["first_run_id"], run["id"])
    tables.findings.save(db, stored["id"], run["workflow_key"], stored["cause"], stored["status"], text)

    [finding] = findings(site, flow)
    assert (finding.summary, finding.fix.diff, finding.fix.state) == (
        stored["summary"],
        stored["fix"]["diff"],
        "applied",
    )
    order(site, flow, "1,200")
    assert findings(site, flow)[0].fix.state == "verified"
