"""Moving a failed run to the workflow's current definition, so that resuming it uses what a person has mended."""

from turnout.engine.lifecycle import approvers, launch
from turnout.engine.run import OwnedRun
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.journal.events import RunRevised
from turnout.journal.state import RunState
from turnout.store import tables
from turnout.store.database import Database
from turnout.workflow.decisions import is_decision
from turnout.workflow.definition import Workflow, load, parse
from turnout.workflow.graph import graph_of
from turnout.workflow.steps import Switch
from turnout.workflow.traversal import search


def on_current_definition(run: OwnedRun) -> OwnedRun:
    """The run on the workflow as it is now, with that recorded; or a refusal if it cannot go on there."""
    try:
        current = load(run.workflow.folder)
        if current.snapshot.revision == run.state.revision:
            return run
        _verify(run, current)
    except Refusal as refusal:
        remedy = f"To resume on the version that the run had: turnout resume {run.id} --original"
        raise Refusal(refusal.code, f"{refusal.message}\n{remedy}") from None
    return _revised(run, current)


def child_on_current_definition(run: OwnedRun, parent_revision: str) -> OwnedRun:
    """A failed child on its parent's revision; or, for a called workflow's run, on that workflow as it is now."""
    if not (scope := run.state.created.scope):
        return on_current_definition(run)
    if parent_revision == run.state.revision:
        return run
    current = parse(run.workflow.folder, tables.revisions.pinned(run.home.db, parent_revision))
    if scope not in current.plan.scopes:
        raise Refusal(ErrorCode.UNKNOWN_STEP, f'The plan no longer has "{scope}". Resume its parent with --original.')
    _verify_step(run.state, current.scoped(scope))
    _verify_approvers(run, current.scoped(scope))
    return _revised(run, current)


def _revised(run: OwnedRun, current: Workflow) -> OwnedRun:
    old, new, visit = run.state.revision, current.snapshot, run.state.current

    def repin(db: Database) -> None:
        tables.revisions.pin(db, new)
        tables.runs.set_revision(db, run.id, new.revision)
        if not tables.runs.uses_revision(db, old):
            tables.revisions.unpin(db, old)

    step_changed = visit is not None and current.steps[visit.step_id] != run.workflow.steps[visit.step_id]
    run.journal.record(RunRevised(revision=new.revision, step_changed=step_changed), repin)
    return OwnedRun(current, run.journal)


def _verify(run: OwnedRun, current: Workflow) -> None:
    _verify_step(run.state, current)
    _verify_approvers(run, current)
    created, step_id = run.state.created, run.state.current.step_id if run.state.current else None
    request = launch.RunRequest(
        created.route_selections,
        created.human_inputs,
        created.variables,
        created.group_name,
        kind=created.kind,
        file_names=current.plan.inputs,
        model=created.model,
    )
    launch.admit(run.home, current, request, start=step_id)


def _verify_approvers(run: OwnedRun, current: Workflow) -> None:
    """What a run has decided does not count for a step whose approvers have since been named or narrowed."""
    state, created = run.state, run.state.created
    reserved = approvers.newly_reserved_steps(run.home.db, run.workflow, current)
    step_id = state.current.step_id if state.current else None
    request = launch.RunRequest(created.route_selections, created.human_inputs, attended=created.attended)
    scope = launch.Scope(frozenset(created.route_selections.items()), step_id, state.traits.single_step)
    launch.refuse_deciding(reserved, current, request, scope)
    if step_id:
        approvers.refuse_start(reserved, graph_of(current), step_id, {visit.step_id for visit in state.visits})


def _verify_step(state: RunState, current: Workflow) -> None:
    step_id = state.current.step_id if state.current else None
    if step_id and not current.plan.in_flow(step_id):
        raise Refusal(ErrorCode.UNKNOWN_STEP, f'The run stopped at step "{step_id}", which the plan no longer has.')
    if step_id and (decision := _decision_not_passed(state, current, step_id)):
        raise Refusal(
            ErrorCode.NEEDS_PERSON,
            f'Step "{step_id}" now comes after "{decision}", and this run has not made the choice that leads to it. '
            f"To make that choice: turnout fork {state.run_id} --from {decision}",
        )


def _decision_not_passed(state: RunState, workflow: Workflow, step_id: str) -> str | None:
    """A decision on the way to the step, if none of the choices that the run has made lead there."""
    graph, made = graph_of(workflow), _choices_made(state)

    def followed(source: str) -> list[str]:
        decides = isinstance(step := workflow.steps[source], Switch) or is_decision(step)
        edges = [
            edge for edge in graph.edges(source) if not decides or edge.on_failure or (source, edge.choice) in made
        ]
        return [edge.target for edge in edges if edge.target in workflow.steps]

    reached = dict(search(graph.starts, followed))
    if step_id in reached:
        return None
    untaken = ((source, edge.target) for source in reached for edge in graph.edges(source))
    for source, target in untaken:
        beyond = search([target], graph.successors.__getitem__) if target in workflow.steps.keys() - reached else ()
        if step_id in dict(beyond):
            return source
    raise Refusal(ErrorCode.UNKNOWN_STEP, f'The run stopped at step "{step_id}", to which the plan no longer leads.')


def _choices_made(state: RunState) -> set[tuple[str, str | None]]:
    routes = {(visit.step_id, visit.selected.route_id) for visit in state.flow if visit.selected}
    answers = {(each.step_id, each.closed.answer) for each in state.questions.values() if each.closed}
    in_advance = {(step_id, state.created.human_inputs[step_id]) for step_id in state.used_inputs}
    return {*routes, *answers, *in_advance}
