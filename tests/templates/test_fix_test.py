import json

import pytest

from support.coding_agents import entry
from support.repos import commit, contents
from support.site import output, save, visited

FIX = """
import shutil
shutil.copytree("../reproduce/original", "fixed")
code = Path("fixed/prices.py")
code.write_bytes(code.read_bytes().replace(b"> 10", NEW))
subprocess.run([sys.executable, "-m", "unittest"], cwd="fixed", capture_output=True)
Path("summary.md").write_text("The discount began one item late.")
"""


@pytest.fixture
def fixing(template):
    """The template, with a coding agent that puts `new` in place of the faulty comparison."""

    def make(new=b">= 10"):
        flow = template("fix-test")
        agent = entry(env={"OTHERWISE": FIX.replace("NEW", repr(new))})
        save(flow / "workflow.json", {"capabilities": {"coding_agents": {"claude": agent}}})
        return flow

    return make


def test_a_repository_changes_only_once_the_tested_diff_is_approved(site, fixing):
    flow = fixing()
    files = {file.name: file.read_bytes().replace(b"\n", b"\r\n") for file in (flow / "sample").glob("*.py")}
    repo = commit(site.root / "my project", files | {".gitignore": ".env\n", ".env": "KEY=private"})
    variables = json.loads((flow / "variables/variables.json").read_text())
    variables["variables"][0]["value"] = str(repo)
    save(flow / "variables/variables.json", variables)
    before = contents(repo)

    run = site.api.run(flow)

    assert run.status == "waiting", run.error
    [question] = run.questions
    assert "quantity >= 10" in question.context["fix.diff"]
    assert question.context["fix.diff"].count("diff --git") == 1
    assert "FAILED" in output(run, "reproduce/failure.txt")
    assert not list(flow.glob("runs/**/.env"))
    assert contents(repo) == before

    assert site.api.answer(question.id, "apply").status == "completed"
    assert (repo / "prices.py").read_bytes() == files["prices.py"].replace(b"> 10", b">= 10")
    assert visited(site.api.run(flow)) == ["reproduce", "outcome"]


def test_the_sample_is_fixed_even_if_the_workflow_is_inside_a_repository(site, fixing):
    flow = commit(fixing(), {})
    assert site.api.run(flow, human_inputs={"approval": "apply"}).status == "completed"
    assert "quantity >= 10" in (flow / "sample/prices.py").read_text()


def test_nobody_is_asked_about_a_diff_with_which_the_tests_still_fail(site, fixing):
    run = site.api.run(fixing(b"> 11"))
    assert "The tests still fail" in run.error.message
    assert visited(run)[-1] == "verify"
