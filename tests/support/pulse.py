"""A workflow that breaks on a new input, and a stand-in for each of Pulse's agents."""

import json

from support.model import call
from support.site import save

SUM = """\
import json, os
from pathlib import Path
amounts = json.loads(Path(os.environ["DB_PATH"]).with_name("orders.json").read_text())
Path("total.json").write_text(json.dumps({"total": sum(int(amount) for amount in amounts)}))
"""
MENDED = SUM.replace("int(amount)", 'int(amount.replace(",", ""))')
GATE = {"files": [{"file_name": "total.json", "json_checks": [{"path": "$.total", "min_value": 1}]}]}
TOTAL = {"type": "regular", "id": "total", "code": SUM, "context_output": "total.json", "validation_schema": GATE}

ROLES = {
    "gate": "You are Gate",
    "technical": "You are the technical reviewer",
    "strategic": "You are the strategic reviewer",
    "drift": "You are the plan drift reviewer",
    "fixer": "You are the Fixer",
    "triage": "A scheduled run has just ended",
}


def role_of(request):
    return next((role for role, mark in ROLES.items() if mark in request.system), "step")


def material(request):
    """What a role was given in its first message."""
    return json.loads(request.prompts[0])


def review_every_step(request):
    steps = [] if request.turn else material(request)["steps"]
    return [call("record_plan_drift_review", step_id=each["step_id"], verdict="Sound.") for each in steps] or "Done."


def cast(model, **roles):
    """Each role is its replies in order, or a function of the request. Gate calls for the technical review."""
    gate = [call("record_pulse_worklist", due={"technical": "It is due."})]
    roles = {"gate": gate, "drift": review_every_step} | roles

    def reply(request):
        part = roles.get(role_of(request), [])
        if callable(part):
            return part(request)
        return part[request.turn] if request.turn < len(part) else "Done."

    model.reply = reply


def asked_of(model, role):
    return [request for request in model.requests if role_of(request) == role]


def rewrite(code, step_id="total"):
    return [call("write_step_script", step_id=step_id, code=code)]


def try_draft(*edits):
    """One reply that makes these edits and tries them."""
    return [*edits, call("try_draft", explanation="The format changed. The script now reads both.")]


def order(site, flow, *amounts, **options):
    save(flow / "db/orders.json", amounts)
    return site.api.run(flow, **options)


def broken_sum(site, step=TOTAL, **options):
    """The workflow, after one good run and one that failed on an amount with a comma."""
    flow = site.workflow([step], **options)
    assert [order(site, flow, *amounts).status for amounts in (["3", "4"], ["1,200"])] == ["completed", "failed"]
    return flow


def review(site, flow):
    return site.api.call("trigger_pulse", workflow=flow)


def findings(site, flow, check_id=None):
    """Closed ones too."""
    state = site.api.call("get_pulse_state", workflow=flow, include_closed=True)
    return [each for each in state.findings if check_id in (None, each.check_id)]


def code_of(flow, step_id="total"):
    return (flow / "learnings" / step_id / "main.py").read_text()
