"""What Pulse may change by itself: prompt text and unlocked scripts of steps that neither hold nor feed a secret."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from turnout.workflow.decisions import reached_without_decision
from turnout.workflow.definition import Workflow
from turnout.workflow.edits.differences import Difference
from turnout.workflow.edits.draft import Change
from turnout.workflow.edits.drift import touched
from turnout.workflow.edits.secret_holders import secret_holders
from turnout.workflow.edits.widening import widenings
from turnout.workflow.graph import graph_of
from turnout.workflow.model import END
from turnout.workflow.snapshot import LEARNINGS, PLAN

_PROMPTS = ("description", "message")


def reasons_to_hold(workflow: Workflow, changed: Workflow, change: Change) -> list[str]:
    """Why only a person may apply this change. The rules list what is allowed, so anything unforeseen is held."""
    reasons = [reason for difference in change.diff for reason in _beyond_authority(workflow, changed, difference)]
    reasons += [f"It widens access: {each}." for each in widenings(change)]
    return list(dict.fromkeys([*reasons, *_through_links(change), *_feeds_secret_holder(changed, change)]))


def _feeds_secret_holder(workflow: Workflow, change: Change) -> Iterator[str]:
    """A changed "draft" step decides what a later "send" step mails with its token, if nobody approves between."""
    graph, holders = graph_of(workflow), set(secret_holders(change.sides[1]))
    for step_id in (step_id for step_id in touched(change) if step_id in workflow.plan.by_id):
        readers = {
            reader for start in {step_id, *graph.places(step_id)} for reader in reached_without_decision(graph, start)
        }
        if END in readers:
            readers |= {evaluator.id for evaluator in workflow.evaluation.steps}
        if _may_use_database(workflow, step_id):  # What it stores is there for the earlier steps of the next run.
            unguarded = reached_without_decision(graph, workflow.plan.entry) & holders
            readers |= {holder for holder in unguarded if _may_use_database(workflow, holder)}
        for holder in sorted(readers & holders - {step_id})[:1]:
            yield f'What "{step_id}" writes reaches "{holder}", which holds secrets, with no approval between them.'


def _may_use_database(workflow: Workflow, step_id: str) -> bool:
    code = workflow.snapshot.code.get(step_id, {}).values()
    return not workflow.is_scripted(workflow.steps[step_id]) or any(b"DB_PATH" in text for text in code)


def _through_links(change: Change) -> Iterator[str]:
    """A linked file may also be the code of a locked step, or of another workflow."""
    places = {name: (change.folder / name).resolve() for name in (*change.before.files, *change.files)}
    uses = Counter(places.values())
    for name in change.files:
        if places[name] != change.folder / name or uses[places[name]] > 1:
            yield f"It changes {name}, which is shared through a link."


def _beyond_authority(workflow: Workflow, changed: Workflow, difference: Difference) -> Iterator[str]:
    top, _, rest = difference.file.partition("/")
    if top == LEARNINGS:
        step = workflow.plan.by_id.get(step_id := rest.partition("/")[0])
        if step is None or not workflow.is_scripted(step) or not changed.has_script(step_id):
            yield f'It changes the code of "{step_id}", which is an evaluator, or not a script both before and after.'
        elif workflow.config(step_id).lock_code:
            yield f'It changes the locked script of "{step_id}".'
    elif difference.file != PLAN:
        yield f"It changes {difference.file}."
    elif _without_prompts(workflow.plan.model_dump()) != _without_prompts(changed.plan.model_dump()):
        yield "It changes more of the plan than prompt text, such as a gate, a route or a step."


def _without_prompts(value: Any) -> Any:
    if isinstance(value, dict):
        # The keys of option_routes are the user's own words, which might be "message".
        inner = {key: entry if key == "option_routes" else _without_prompts(entry) for key, entry in value.items()}
        return inner | dict.fromkeys(_PROMPTS)
    return [_without_prompts(entry) for entry in value] if isinstance(value, list) else value
