import json

import pytest

from support.cases import keep
from support.model import call
from support.site import visited


def write(path, content):
    return call("write_file", path=path, content=content if isinstance(content, str) else json.dumps(content))


@pytest.fixture
def desk(template, model):
    """The template, with a model that sorts the sample tickets by what it reads in them."""

    def reply(request):
        task = request.prompts[0]
        if "choose its route" in task:
            route = "billing" if "Charged" in task else "bug" if "CSV" in task else "question"
            return json.dumps({"summary": "A ticket.", "select_route": route})
        if "Make a bug report" in task:
            return json.dumps(
                {"title": "Empty", "steps": ["Go"], "expected": None, "actual": None, "environment": None}
            )
        if request.turn == 0:
            return call(
                "read_file", path="../approval/decision.json" if "note" in task else "../take-ticket/ticket.txt"
            )
        if request.turn > 1:
            return "Done."
        [read] = request.results
        if "Score" in task:
            return write("context_output.json", {"score": 2, "max_score": 3})
        if "note" in task:
            return write("reply.md", "Short." if "Be brief" in read else "Shorter.")
        return write("reply.md", "We refund $24, and add $5.")

    model.reply = reply
    return template("support-triage")


def test_each_ticket_takes_its_own_route_and_is_scored_by_that_route_alone(site, desk):
    runs = [site.api.run(desk, unattended=True) for _ in range(4)]
    scores = [[(s.step_id, s.score) for s in run.evaluation if s.status != "skipped"] for run in runs]
    assert [run.route_id for run in runs] == ["billing", "bug", "question", None]
    assert scores == [[("amounts-are-grounded", 0)], [("bug-is-actionable", 2)], [("question-is-answered", 2)], []]
    assert runs[0].evaluation[0].reasoning == "No source for $5."
    assert [visited(run)[-1] for run in runs] == ["hand-over", "hand-over", "hand-over", "inbox"]
    assert list(desk.glob("outbox/*.txt")) == []


def test_a_reply_is_redrafted_from_the_note_and_sent_only_once_approved(site, desk):
    [question] = site.api.run(desk).questions
    assert site.api.run(desk).route_id == "bug"  # a ticket that waits is not taken again
    for note, draft in [("Be brief", "Short."), ("Again", "Shorter.")]:
        [question] = site.api.answer(question.id, "redraft", note=note).questions
        assert question.context["reply.md"] == draft
    assert list(desk.glob("outbox/*.txt")) == []
    assert site.api.answer(question.id, "send").status == "completed"
    assert (desk / "outbox/001-charged-twice.txt").read_text() == "Shorter."


def test_runs_of_every_route_replay(site, model, desk):
    [question] = site.api.run(desk).questions
    [question] = site.api.answer(question.id, "redraft", note="Be brief").questions
    for run in [site.api.answer(question.id, "send"), *(site.api.run(desk, unattended=True) for _ in range(3))]:
        keep(site, desk, run)
    model.requests.clear()
    report = site.json("test", desk)
    assert [(case["status"], case["reasons"]) for case in report["cases"]] == [("passed", [])] * 4
    assert (report["uncovered_routes"], model.requests) == ([], [])
