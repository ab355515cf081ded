"""Plans for tests: steps written briefly, workflows made in memory, and a generator of arbitrary plans."""

import json
from pathlib import Path

from hypothesis import strategies as st

from turnout.workflow import snapshot
from turnout.workflow.definition import parse

FILES = ["x.json", "y.json"]


def work(id, to=None, **fields):
    return {"type": "regular", "id": id, "description": f"Do {id}.", "next_step_id": to} | fields


def switch(kind, id, routes, **fields):
    """`routes` maps each route id to its first step. A list names each route after its first step."""
    pairs = routes.items() if isinstance(routes, dict) else zip(routes, routes, strict=True)
    listed = [{"route_id": route, "next_step_id": target} for route, target in pairs]
    return {"type": kind, "id": id, f"{kind}_question": "Which way?", "routes": listed} | fields


def routing(id, routes, **fields):
    return switch("routing", id, routes, **fields)


def branch(id, routes, **fields):
    return switch("branch", id, routes, **fields)


def ask(id, **fields):
    return {"type": "human_input", "id": id, "question": "Well?"} | fields


def for_each(id, steps, **fields):
    source = {} if fields.keys() & {"items_glob", "items_sql"} else {"items_file": "payload.json"}
    return {"type": "for_each", "id": id, "steps": steps} | source | fields


def parallel(id, to=None, **branches):
    listed = [{"id": name, "steps": steps} for name, steps in branches.items()]
    return {"type": "parallel", "id": id, "next_step_id": to, "branches": listed}


def calling(id, workflow, **fields):
    return {"type": "workflow", "id": id, "workflow": workflow} | fields


def workflow_of(steps, *, orphans=(), configs=None, evaluation=(), files=None, folder=Path("/nonexistent/flow")):
    """`configs` maps step ids to their settings; `files` maps further paths to bytes or to JSON values."""
    contents = {
        snapshot.PLAN: {"steps": steps, "orphan_steps": orphans},
        snapshot.STEP_CONFIG: {"steps": [{"id": key, "agent_configs": c} for key, c in (configs or {}).items()]},
        snapshot.EVALUATION_PLAN: {"steps": evaluation},
    } | (files or {})
    encoded = {name: data if isinstance(data, bytes) else json.dumps(data).encode() for name, data in contents.items()}
    return parse(folder, snapshot.Snapshot.of(encoded))


@st.composite
def plans(draw, *, max_steps=8, loops=True, inputs=True, questions=True):
    """The steps of a plan that loads, sound or not. Ids are s0, s1, ... and route ids r0, r1, ..."""
    ids = [f"s{index}" for index in range(draw(st.integers(2, max_steps)))]
    names = st.lists(st.sampled_from(FILES), max_size=2, unique=True)
    reads = st.lists(st.sampled_from([*FILES, *(f"{name}/out.txt" for name in ids[:3])]), max_size=2, unique=True)
    steps = []
    for index, name in enumerate(ids):
        # Later steps are listed more than once, so that most edges go forward as they do in real plans.
        target = st.sampled_from([*ids[index + 1 :] * 3, "end", *(ids[: index + 1] if loops else [])])
        kind = draw(st.sampled_from(["work", "work", "work", "branch", "routing", *(["ask"] if questions else [])]))
        if kind == "work":
            step = work(name, draw(st.none() | target), context_output=draw(names) if inputs else [])
        elif kind == "ask":
            yes, no = draw(st.none() | target), draw(st.none() | target)
            step = ask(name, response_type="yesno", if_yes_next_step_id=yes, if_no_next_step_id=no)
        else:
            targets = draw(st.lists(target, min_size=2, max_size=3))
            step = switch(kind, name, {f"r{number}": to for number, to in enumerate(targets)})
        steps.append(step | {"context_dependencies": draw(reads) if inputs else []})
    return steps


@st.composite
def nested_plans(draw, prefix="s", depth=2, loops=True):
    """The steps of a plan with waits, batches, parallel steps, retries and failure paths. Ids spell their nesting."""
    ids = [f"{prefix}{index}" for index in range(draw(st.integers(1, 2 + depth)))]
    names = st.lists(st.sampled_from(FILES), max_size=2, unique=True)
    reads = st.lists(st.sampled_from([*FILES, "error.json", "item.json"]), max_size=2, unique=True)
    steps = []
    for index, name in enumerate(ids):
        target = st.sampled_from([*ids[index + 1 :] * 3, "end", *(ids[: index + 1] if loops else [])])
        kind = draw(st.sampled_from(["work", "work", "branch", "wait", *(["for_each", "parallel"] if depth else [])]))
        if kind == "branch":
            step = branch(name, {"r0": draw(target), "r1": draw(target)}, default_route_id="r0")
        elif kind == "wait":
            step = {"type": "wait", "id": name, "seconds": 0}
        elif kind == "for_each":
            step = for_each(name, draw(nested_plans(f"{name}e", depth - 1, loops)))
        elif kind == "parallel":
            step = parallel(name, **{side: draw(nested_plans(name + side, depth - 1, loops)) for side in "ab"})
        else:
            retry = draw(st.sampled_from([None, {"attempts": 2, "backoff_seconds": 0}]))
            step = work(name, context_output=draw(names), context_dependencies=draw(reads), retry=retry)
        if kind != "branch":
            step["next_step_id"] = draw(st.none() | target)
        steps.append(step | {"on_failure_step_id": draw(st.none() | target)})
    return steps


def inner_lists(step):
    return [step["steps"]] if "steps" in step else [each["steps"] for each in step.get("branches", [])]


def every_step(steps):
    for step in steps:
        yield step
        for inner in inner_lists(step):
            yield from every_step(inner)


def selections_for(steps, *, every_switch=False):
    routes = {
        step["id"]: st.sampled_from([r["route_id"] for r in step["routes"]]) for step in steps if "routes" in step
    }
    return st.fixed_dictionaries(routes) if every_switch else st.fixed_dictionaries({}, optional=routes)


def moves(steps, selections=None):
    """Each step's (target, implicit) pairs, read from the JSON by the format's rules and not by Turnout's graph."""
    found = {"end": []}
    for step, following in zip(steps, [*(step["id"] for step in steps[1:]), "end"], strict=True):
        if "routes" in step:
            chosen = (selections or {}).get(step["id"])
            named = [route["next_step_id"] for route in step["routes"] if chosen in (None, route["route_id"])]
        else:
            named = [step.get(f"if_{answer}_next_step_id") or step.get("next_step_id") for answer in ("yes", "no")]
        found[step["id"]] = list(dict.fromkeys((target or following, not target) for target in named))
    return found


def six_routes():
    """A classifier, six routes with nested branches, a loop, an early end and sub-agents, and a shared join."""
    helpers = [{"route_id": name, "sub_agent_step": work(name)} for name in ("search", "verify")]
    return [
        work("classify", context_output="route_selection.json", title="Read the request"),
        routing(
            "mode",
            {"audit": "scan", "write": "draft", "research": "lead", "sync": "pull", "status": "count", "tidy": "prune"},
            default_route_id="status",
        ),
        work("report", title="Write the report"),
        work("notify", "end"),
        work("scan"),
        branch("found", {"some": "severity", "none": "summarise"}),
        branch("severity", {"high": "page", "low": "ticket"}),
        work("page", "record"),
        work("ticket", "record"),
        work("record", "summarise"),
        work("summarise", "report"),
        work("draft"),
        branch("approval", {"publish": "post", "redo": "draft", "hold": "log-hold"}, route_source="human"),
        work("post", "report"),
        work("log-hold", "end"),
        work("lead", "report", type="orchestrator", predefined_routes=helpers),
        work("pull"),
        work("merge", "report"),
        work("count", "report"),
        work("prune", "report"),
    ]


def nightly_invoices():
    """A batch with a decision, a retry and a failure path inside; branches; a wait; and the plan's failure handler."""
    item = [
        work("read", context_dependencies="item.json", context_output="invoice.json", title="Read the invoice"),
        branch("approve", {"yes": "post", "no": "end"}, route_source="human", branch_question="Post it?"),
        work("post", "end", context_dependencies="invoice.json", retry={"attempts": 3}, on_failure_step_id="park"),
        work("park", context_dependencies="error.json"),
    ]
    steps = [
        work("fetch", context_output="found.json", on_failure_step_id="cached"),
        for_each("invoices", item, items_file="found.json", key="{{.id}}"),
        parallel("reports", sales=[work("totals", context_output="totals.json")], tax=[work("vat"), work("file-vat")]),
        {"type": "wait", "id": "evening", "until": "17:00"},
        work("send", "end", context_dependencies="totals.json"),
        work("cached", "invoices", context_output="found.json"),
        work("alert", context_dependencies="error.json"),
    ]
    return {"steps": steps, "on_failure_step_id": "alert"}
