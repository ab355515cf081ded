"""What a change would do to a plan's flow, for showing to a person before it is made."""

from dataclasses import dataclass

from turnout.workflow.decisions import less_guarded
from turnout.workflow.graph import Graph


@dataclass(frozen=True)
class LinkChange:
    """A link between steps that is new, gone, or leads elsewhere."""

    step_id: str
    choice: str | None
    """The route id or the answer that takes the link."""
    before: str | None
    after: str | None
    """A step id or "end", as `before` is. Null on the side that has no such link."""
    on_failure: bool = False


@dataclass(frozen=True)
class FlowChange:
    """How runs would differ after a change."""

    start_before: str
    start_after: str
    """The step at which runs start, or "end" for an empty plan."""
    links: list[LinkChange]
    """The links out of deleted steps are left out."""
    lose_approval: list[str]
    """The steps that a run can reach and that are no longer behind the same decision of a person."""
    unreachable: list[str]
    """The steps that stay in the plan, and that no run would reach any more."""


def flow_change(before: Graph, after: Graph) -> FlowChange:
    """Compare the flows of two revisions of a plan."""
    reached, was_reached = after.reachable({}), before.reachable({})
    return FlowChange(
        start_before=before.plan.entry,
        start_after=after.plan.entry,
        links=[
            link for flow in after.flows for step_id in flow.order for link in _changed_links(before, after, step_id)
        ],
        lose_approval=[step_id for step_id in less_guarded(before, after) if step_id in reached],
        unreachable=[step_id for step_id in after.plan.by_id if step_id in was_reached and step_id not in reached],
    )


def _changed_links(before: Graph, after: Graph, step_id: str) -> list[LinkChange]:
    old, new = (
        {(edge.choice, edge.on_failure): edge.target for edge in graph.edges(step_id)} for graph in (before, after)
    )
    links = (LinkChange(step_id, key[0], old.get(key), new.get(key), on_failure=key[1]) for key in old | new)
    return [link for link in links if link.before != link.after]
