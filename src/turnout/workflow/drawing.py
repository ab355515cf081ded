"""The plan as a terminal tree or a Mermaid chart."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from turnout.workflow.definition import Workflow
from turnout.workflow.graph import Graph, graph_of
from turnout.workflow.labels import COLOURS, choice_labels, one_line, summary
from turnout.workflow.model import END
from turnout.workflow.plan import Plan
from turnout.workflow.steps import Step

# Past this, lines stop moving right, so that the text of a deep nest grows no faster than the plan.
MAX_INDENT = 96


class _Block(NamedTuple):
    step_id: str
    indent: str


def as_tree(workflow: Workflow) -> str:
    """Draw the plan as an indented tree for a terminal."""
    graph, plan = graph_of(workflow), workflow.plan
    pending: list[str | _Block] = [_Block(root, "") for root in reversed(graph.shape.roots)]
    lines = []
    while pending:
        if isinstance(item := pending.pop(), str):
            lines.append(item)
        else:
            pending += reversed([*_block(graph, item)])
    called = {step.id for steps in graph.delegates.values() for step in steps}
    lines += (f"{_caption(step)}  (unreachable)" for step in plan.orphan_steps if step.id not in called)
    return "\n".join(lines) or "(no steps)"


def _block(graph: Graph, block: _Block) -> Iterator[str | _Block]:
    step, indent = graph.plan.by_id[block.step_id], block.indent
    yield indent + _caption(step) + ("" if step.id in graph.reached_from else "  (unreachable)")
    yield from _sub_agent_lines(graph.plan, step, indent)
    edges, labels = graph.edges(step.id), choice_labels(step)
    for number, edge in enumerate(edges, 1):
        inline = graph.shape.follows_only(step.id, edge.target)
        if edge.choice is None:
            yield _Block(edge.target, indent) if inline else f"{indent}-> {edge.target}"
            continue
        twig, trunk = ("└─ ", "   ") if number == len(edges) else ("├─ ", "│  ")
        yield indent + twig + labels[edge.choice] + ("" if inline else f" -> {edge.target}")
        if inline:
            yield _Block(edge.target, indent + trunk if len(indent) < MAX_INDENT else indent)
    yield from (_Block(merge, indent) for merge in graph.shape.merges.get(step.id, []))


def _sub_agent_lines(plan: Plan, step: Step, indent: str) -> Iterator[str]:
    for child in plan.sub_agents(step).values():
        yield f"{indent}  + {_caption(child)}"
        yield from _sub_agent_lines(plan, child, indent + "  ")


def _caption(step: Step) -> str:
    return f"{step.id} [{step.type}] {one_line(summary(step), 80)}".rstrip()


def as_mermaid(workflow: Workflow) -> str:
    """Draw the plan as a Mermaid flowchart."""
    graph, plan = graph_of(workflow), workflow.plan
    # Ids are the user's and may be Mermaid's own words, so nodes get names of ours.
    node = {step_id: f"n{index}" for index, step_id in enumerate([*plan.by_id, END])}
    lines = ["flowchart TD"]
    for step in plan.walk():
        label = "<br>".join(_mermaid_text(text) for text in (step.id, summary(step)) if text)
        lines.append(node[step.id] + (f'{{{{"{label}"}}}}:::{step.type}' if step.type in COLOURS else f'["{label}"]'))
    if graph.predecessors[END]:
        lines.append(f'{node[END]}(["{END}"])')
    for step in plan.walk():
        labels = choice_labels(step)
        for edge in graph.edges(step.id):
            label = f'|"{_mermaid_text(labels[edge.choice])}"|' if edge.choice is not None else ""
            lines.append(f"{node[step.id]} -->{label} {node[edge.target]}")
        lines += (f"{node[step.id]} -.- {node[child.id]}" for child in plan.sub_agents(step).values())
    lines += (f"classDef {kind} fill:{fill},stroke:{ink},color:{ink}" for kind, (ink, fill) in COLOURS.items())
    return "\n    ".join(lines)


def _mermaid_text(text: str) -> str:
    """Mermaid reads markup, Markdown and directives even inside quotes, so all punctuation becomes entity codes."""
    return re.sub(r"[^\w .,?()-]|_", lambda match: f"#{ord(match[0])};", one_line(text, 80)) or "#32;"
