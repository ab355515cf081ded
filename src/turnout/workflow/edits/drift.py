"""Which steps differ between two states of a workflow, whoever changed them."""

import json
from hashlib import sha256

from turnout.workflow.definition import Workflow
from turnout.workflow.edits.draft import Change, Draft
from turnout.workflow.snapshot import EVALUATION_PLAN, LEARNINGS, PLAN, STEP_CONFIG, Snapshot


def fingerprint(workflow: Workflow, step_id: str) -> str:
    """A digest of a step's definition, settings and code. The formatting of the JSON does not affect it."""
    meaning = [each.model_dump(exclude_defaults=True) for each in (workflow.steps[step_id], workflow.config(step_id))]
    code = Snapshot.of(workflow.snapshot.code.get(step_id, {})).revision
    return sha256(json.dumps([meaning, code], sort_keys=True).encode()).hexdigest()[:24]


def touched(change: Change) -> list[str]:
    """The ids of the steps whose definition, config or code the change alters."""
    files = {difference.file for difference in change.diff}
    ids = {name.split("/")[1] for name in files if name.startswith(f"{LEARNINGS}/")}
    old, new = change.sides
    views = {PLAN: lambda draft: dict(draft.walk()), EVALUATION_PLAN: Draft.steps, STEP_CONFIG: Draft.configs}
    for name in files & views.keys():
        before, after = views[name](old), views[name](new)
        ids |= {step_id for step_id in before | after if before.get(step_id) != after.get(step_id)}
    return sorted(ids)
