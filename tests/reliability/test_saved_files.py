"""Files as people, scanners and git really save them give the right result, or a message that names the cause."""

import json
import shutil
import subprocess

import pytest

from support.cases import record, replayed
from support.plans import ask, for_each, work, workflow_of
from support.site import agent, output, save, script
from turnout.errors import Refusal
from turnout.store.home import Home
from turnout.workflow.skills import skill_description

WAIT = {"type": "wait", "id": "pause", "seconds": 0}


def test_a_pattern_matches_an_ending_in_capitals_in_a_run_and_in_its_replay(site):
    files = {"inbox/a.pdf": "a", "inbox/SCAN.PDF": "b", "inbox/c.pdf.txt": "c"}
    flow = site.workflow([for_each("each", [WAIT], items_glob="inbox/*.pdf", key="{{.name}}")], files=files)
    record(site, flow)
    run_id = site.api.runs().runs[0].run_id
    assert [each.item_key for each in site.api.call("list_child_runs", run_id=run_id).runs] == ["SCAN.PDF", "a.pdf"]
    assert replayed(site, flow) == ("passed", "")


def test_a_number_in_a_row_of_variables_keeps_its_spelling(site, model):
    variables = {"variables/variables.json": {"variables": [{"name": "VERSION", "value": "1"}]}}
    flow = site.workflow([agent("write", "Describe Python {{VERSION}} now.")], files=variables)
    save(site.root / "rows.jsonl", '{"VERSION": 3.10}\n')
    site.cli("compare", flow, "--settings", "temperature=0", "--variables", "rows.jsonl")
    assert ["Python 3.10 now" in json.dumps(request.body) for request in model.requests] == [True, True]


@pytest.mark.parametrize("edit", ['{"total": 2,}', '```json\n{"total": 2}\n```', ""])
def test_an_edit_that_breaks_a_json_file_leaves_the_question_open(site, edit):
    step = ask("check", context_dependencies=["a.json"], editable=["a.json"])
    [question] = site.api.run(site.workflow([step], files={"a.json": {"total": 1}})).questions
    with pytest.raises(Refusal, match="line 1") as caught:
        site.api.call("answer_question", question_id=question.id, value="ok", files={"a.json": edit})
    assert caught.value.code == "invalid-answer"
    run = site.api.call("answer_question", question_id=question.id, value="ok", files={"a.json": '{"total": 2}'})
    assert output(run, "check/a.json") == '{"total": 2}'


def test_a_case_survives_a_git_that_converts_line_ends(site):
    flow = site.workflow([script("export", code=r"Path('a.csv').write_bytes(b'a,b\r\n1,2\r\n')")])
    case = record(site, flow)
    save(flow / ".gitattributes", "* text=auto\n")
    subprocess.run("git init -q && git add tests", shell=True, cwd=flow, check=True)
    shutil.rmtree(case)
    subprocess.run(["git", "checkout-index", "--all"], cwd=flow, check=True)
    assert replayed(site, flow) == ("passed", "")
    save(case / "outputs/export/a.csv", "a,b\n1,2\n")
    assert replayed(site, flow) == ("failed", "export/a.csv differs in its line ends.")


@pytest.mark.parametrize("text", ["---\rdescription: Our tone.\r---\r", "---\ndescription:\xa0Our\xa0tone.\n---\n"])
def test_a_skill_may_have_other_line_ends_and_no_break_spaces(text):
    snapshot = workflow_of([], files={"skills/tone/SKILL.md": text.encode()}).snapshot
    assert skill_description(snapshot, "tone") == "Our tone."


def test_a_skill_with_a_control_character_is_told_so():
    snapshot = workflow_of([], files={"skills/tone/SKILL.md": b"---\ndescription: \x1b[32mTone\n---\n"}).snapshot
    with pytest.raises(Refusal, match="control character"):
        skill_description(snapshot, "tone")


def sign_in(site, **fields):
    cookie = {"name": "id", "value": "private", "domain": "shop.test"} | fields
    site.api.call("set_browser_session", name="SHOP", storage_state=json.dumps({"cookies": [cookie]}))
    return json.loads(Home(site.home).secrets.get("SHOP"))["cookies"][0]


def test_a_cookie_that_the_browser_would_refuse_is_mended_or_refused_at_once(site):
    assert sign_in(site, expires="-1")["expires"] == -1
    assert sign_in(site, expires=None, sameSite=None).keys() == {"name", "value", "domain", "path"}
    with pytest.raises(Refusal, match=r"cookies\.0\.sameSite") as caught:
        sign_in(site, sameSite="no_restriction")
    assert "private" not in caught.value.message


@pytest.mark.parametrize("kind", [None, ""])
def test_an_empty_type_counts_as_absent(kind):
    with pytest.raises(Refusal, match='has no "type"'):
        workflow_of([work("a", type=kind)])
