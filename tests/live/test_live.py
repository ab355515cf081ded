"""The templates, the builder and a Pulse fix, with the real model in TURNOUT_MODEL. `make test-live` runs these."""

import json
import subprocess
from pathlib import Path

from support.pulse import SUM, broken_sum, code_of, order, review
from support.site import output, save, visited

MAX_CONSENTS = 4
HARMLESS_CALLS = ("read_sample", "run_full_workflow", "execute_step", "resume_run", "fork_run")


def from_template(site, name):
    site.cli("new", flow := site.flows / name, "--template", name)
    return flow


def test_support_triage_routes_a_ticket_and_drafts_a_reply(site):
    run = site.api.run(from_template(site, "support-triage"))
    assert run.status == "waiting", run.error
    assert run.route_id == "billing"
    assert any(text.strip() for text in run.questions[0].context.values())


def test_invoices_reads_four_files_and_asks_about_the_two_exceptions(site):
    run = site.api.run(from_template(site, "invoices"))
    assert run.status == "waiting", run.error
    assert len(run.questions) == 2


def test_repo_audit_writes_release_notes(site):
    save((repository := site.root / "repository") / "export.py", "print('name,total')\n")
    git = ["git", "-C", repository, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Add a CSV export"]):
        subprocess.run([*git, *words], check=True)
    flow = from_template(site, "repo-audit")
    run = site.api.run(flow, route_selections={"mode": "release-notes"}, variables={"TARGET": str(repository)})
    assert run.status in ("completed", "waiting"), run.error
    assert "csv" in output(run, "write-notes/release-notes.md").lower()


def test_research_writes_a_report_with_sources(site):
    run = site.api.run(from_template(site, "research"))
    assert run.status == "completed", run.error
    assert "https://" in output(run, "lead/report.md")


def test_the_builder_builds_a_workflow_from_a_sample(site):
    flow = site.flows / "totals"
    save(flow / "db/assets/orders.csv", "Kunde;Betrag\nAlder;1200,50\nBirch;99,50\n")
    message = (
        "Build a workflow with one script that adds up the amounts in db/assets/orders.csv and writes total.json "
        'as {"total": <number>}. Try it. Do not ask me anything.'
    )
    chat, consents = site.api.call("send_builder_message", workflow=flow, message=message), 0
    while chat.questions:
        assert (consents := consents + 1) <= MAX_CONSENTS, [line.text for line in chat.lines if line.role == "decision"]
        [question] = chat.questions
        is_own_file = chat.calling != "read_sample" or str(flow) in question.question
        consent = "allow-runs" if "allow-runs" in question.options else "allow"
        site.api.answer(question.id, consent if chat.calling in HARMLESS_CALLS and is_own_file else "deny")
        chat = site.api.call("get_builder_chat", workflow=flow)
    assert chat.status == "completed", chat.error

    run = site.api.run(flow)
    assert run.status == "completed", run.error
    assert json.loads(Path(run.folder, "execution", visited(run)[-1], "total.json").read_text()) == {"total": 1300}


def test_pulse_mends_a_script_that_broke_on_a_new_input(site):
    flow = broken_sum(site)
    findings = review(site, flow).findings
    assert code_of(flow) != SUM, findings
    run = order(site, flow, "2,000", "5")
    assert json.loads(output(run, "total/total.json")) == {"total": 2005}
