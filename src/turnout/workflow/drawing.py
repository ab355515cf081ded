"""The plan as a terminal tree or a Mermaid chart."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from turnout.workflow.definition import Workflow
from turnout.workflow.graph import Graph, graph_of
from turnout.workflow.labels import (
    COLOURS,
    ON_ANY_FAILURE,
    ON_FAILURE,
    attempts,
    choice_labels,
    flow_labels,
    one_line,
    summary,
)
from turnout.workflow.model import END
from turnout.workflow.plan import Plan
from turnout.workflow.steps import DelegatingStep, NestingStep, Step

# Past this, lines stop moving right, so that the text of a deep nest grows no faster than the plan.
MAX_INDENT = 96


class _Block(NamedTuple):
    step_id: str
    indent: str


def as_tree(workflow: Workflow) -> str:
    """Draw the plan as an indented tree for a terminal."""
    graph = graph_of(workflow)
    lines = list(_tree_lines(graph))
    called = {step.id for flow in graph.flows for steps in flow.delegates.values() for step in steps}
    lines += (f"{_caption(step)}  (unreachable)" for step in workflow.plan.orphan_steps if step.id not in called)
    return "\n".join(lines) or "(no steps)"


def _tree_lines(graph: Graph) -> Iterator[str]:
    pending: list[str | _Block] = [_Block(root, "") for root in reversed(graph.shape.roots)]
    while pending:
        if isinstance(item := pending.pop(), str):
            yield item
        else:
            pending += reversed([*_block(graph, item)])


def _block(graph: Graph, block: _Block) -> Iterator[str | _Block]:
    step, indent = graph.plan.by_id[block.step_id], block.indent
    note = f"  ({ON_ANY_FAILURE})" if step.id == graph.plan.on_failure_step_id else ""
    yield indent + _caption(step) + (note if step.id in graph.reached_from else "  (unreachable)")
    yield from _sub_agent_lines(graph.plan, step, indent)
    for label, flow in _inner_flows(graph, step):
        yield f"{indent}  ┌ {label}"
        yield from (f"{indent}  │ {line}" for line in _tree_lines(flow))
    edges, labels = graph.edges(step.id), choice_labels(step)
    # The failure path goes above a plain next step, which carries on at the same indent.
    twigs = [edge for edge in edges if edge.is_labelled]
    onward = [edge for edge in edges if not edge.is_labelled]
    for edge in twigs:
        inline = graph.shape.follows_only(step.id, edge.target)
        twig, trunk = ("└─ ", "   ") if edge is twigs[-1] and not onward else ("├─ ", "│  ")
        yield indent + twig + labels.get(edge.choice or "", ON_FAILURE) + ("" if inline else f" -> {edge.target}")
        if inline:
            yield _Block(edge.target, indent + trunk if len(indent) < MAX_INDENT else indent)
    for edge in onward:
        inline = graph.shape.follows_only(step.id, edge.target)
        yield _Block(edge.target, indent) if inline else f"{indent}-> {edge.target}"
    yield from (_Block(merge, indent) for merge in graph.shape.merges.get(step.id, []))


def _inner_flows(graph: Graph, step: Step) -> Iterable[tuple[str, Graph]]:
    if isinstance(step, NestingStep) and step.id in graph.inner:
        return zip(flow_labels(step), graph.inner[step.id], strict=True)
    return ()


def _sub_agent_lines(plan: Plan, step: Step, indent: str) -> Iterator[str]:
    for child in plan.sub_agents(step).values():
        yield f"{indent}  + {_caption(child)}"
        yield from _sub_agent_lines(plan, child, indent + "  ")


def _caption(step: Step) -> str:
    tries = f", {attempts(step)} attempts" if attempts(step) > 1 else ""
    return f"{step.id} [{step.type}{tries}] {one_line(summary(step), 80)}".rstrip()


def as_mermaid(workflow: Workflow) -> str:
    """Draw the plan as a Mermaid flowchart."""
    graph, plan = graph_of(workflow), workflow.plan
    # Ids are the user's and may be Mermaid's own words, so nodes get names of ours.
    node = {step_id: f"n{index}" for index, step_id in enumerate([*plan.by_id, END])}
    ends = {flow: f"{node[flow.plan.entry]}_end" for flow in graph.flows} | {graph: node[END]}
    lines = ["flowchart TD", *_mermaid_nodes(graph, plan.orphan_steps, node, ends)]
    for step in plan.walk():
        labels = choice_labels(step)
        for edge in graph.edges(step.id):
            label = f'|"{_mermaid_text(labels.get(edge.choice or "", ON_FAILURE))}"|' if edge.is_labelled else ""
            target = (
                ends[graph.flow_of[step.id]] if edge.target == END and step.id in graph.flow_of else node[edge.target]
            )
            lines.append(f"{node[step.id]} {'-.->' if edge.on_failure else '-->'}{label} {target}")
        lines += (f"{node[step.id]} -.- {node[child.id]}" for child in plan.sub_agents(step).values())
        if isinstance(step, NestingStep):
            lines += (f"{node[step.id]} ==> {node[steps[0].id]}" for steps in step.scopes.values())
    if handler := plan.on_failure_step_id:
        lines.append(f'failed(["{ON_ANY_FAILURE}"]) -.-> {node[handler]}')
    lines += (f"classDef {kind} fill:{fill},stroke:{ink},color:{ink}" for kind, (ink, fill) in COLOURS.items())
    return "\n    ".join(lines)


def _mermaid_nodes(flow: Graph, orphans: list[Step], node: dict[str, str], ends: dict[Graph, str]) -> Iterator[str]:
    """Declare a flow's nodes, with a subgraph for each flow inside it."""
    pending = [*reversed(orphans), *reversed(flow.plan.steps)]
    while pending:
        step = pending.pop()
        label = "<br>".join(_mermaid_text(text) for text in (step.id, summary(step)) if text)
        yield node[step.id] + (f'{{{{"{label}"}}}}:::{step.type}' if step.type in COLOURS else f'["{label}"]')
        if isinstance(step, DelegatingStep):
            pending += (route.sub_agent_step for route in reversed(step.predefined_routes) if route.sub_agent_step)
        for title, inner in _inner_flows(flow, step):
            yield f'subgraph {node[inner.plan.entry]}_flow ["{_mermaid_text(title)}"]'
            yield from _mermaid_nodes(inner, [], node, ends)
            yield "end"
    if flow.predecessors[END]:
        yield f'{ends[flow]}(["{END}"])'


def _mermaid_text(text: str) -> str:
    """Mermaid reads markup, Markdown and directives even inside quotes, so all punctuation becomes entity codes."""
    return re.sub(r"[^\w .,?()-]|_", lambda match: f"#{ord(match[0])};", one_line(text, 80)) or "#32;"
