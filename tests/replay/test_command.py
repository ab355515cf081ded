"""`turnout test` over a folder, in CI, and with live model turns."""

from xml.etree import ElementTree

import pytest

from support.cases import contents, record, replayed
from support.model import call
from support.site import agent, save, script, writes

JUDGE = """\
import json, os
words = open(os.environ["TARGET_RUN_PATH"] + "/write/note.md").read().split()
json.dump({"score": min(len(words), 2), "max_score": 2}, open("context_output.json", "w"))
"""


def test_a_folder_is_tested_whole_and_reported_as_junit(site, model):
    for name in ("good", "team/changed"):
        record(site, site.workflow([script("sum", code=writes("out.txt", "1"))], name))
    site.workflow([script("sum", code=writes("out.txt", "<\x1b&>"))], "team/changed")
    record(site, site.workflow([agent("sort", "Classify.")], "prompt"))
    site.workflow([agent("sort", "Write a poem.")], "prompt")
    save(site.flows / "broken/planning/plan.json", "{")
    printed = site.cli("test", site.flows, "--junit", "reports/junit.xml", status=1).stdout
    assert printed.splitlines()[-1] == "1 passed, 1 inconclusive, 1 failed, 1 did not load"
    report = ElementTree.parse(site.root / "reports/junit.xml").getroot()
    assert {suite.get("name"): [each.tag for each in suite[0]] for suite in report} == {
        "broken": ["error"],
        "good": [],
        "prompt": ["error"],
        "team/changed": ["failure"],
    }
    assert [report.get(count) for count in ("tests", "failures", "errors")] == ["4", "1", "2"]


@pytest.mark.parametrize(
    ("judged", "note", "status"),
    [(True, "Hello there", "passed"), (True, "Hi", "failed"), (False, "Hello there", "inconclusive")],
    ids=["as good", "worse", "nothing judges it"],
)
def test_a_changed_prompt_is_judged_live_and_recorded_afresh_only_if_it_passes(site, model, judged, note, status):
    evaluation = [{"id": "judge", "code": JUDGE}] if judged else []
    model.says(call("write_file", path="note.md", content="Dear Ada"))
    case = record(site, flow := site.workflow([agent("write", context_output="note.md")], evaluation=evaluation))
    before = contents(case)
    site.workflow([agent("write", "Be brief.", context_output="note.md")])
    model.says(call("write_file", path="note.md", content=note))

    [tried] = site.api.call("test_workflow", workflow=flow, live=True).cases
    assert (tried.status, tried.live, contents(case)) == (status, True, before)
    assert site.api.call("get_costs", workflow=flow).total.calls == 4
    assert len(site.api.runs().runs) == 1

    site.cli("test", flow, "--update", status=int(status != "passed"))
    assert replayed(site, flow)[0] == ("passed" if status == "passed" else "inconclusive")
    assert (contents(case) == before) == (status != "passed")
