"""Whatever a parser is given, it gives a value or one of Turnout's own errors."""

import json
from contextlib import suppress
from copy import deepcopy
from datetime import UTC
from itertools import islice, pairwise
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

import turnout
from support.plans import nightly_invoices, six_routes, workflow_of
from support.schedules import START, schedule
from turnout.engine.executors.child_runs.item_files import parse_items
from turnout.engine.gates.json_checks import failed_checks
from turnout.errors import Failure, Refusal
from turnout.journal.questions import interpret, spellings
from turnout.sandbox.packages import _header_dependencies
from turnout.workflow.canvas import diagram
from turnout.workflow.checks import check
from turnout.workflow.definition import parse
from turnout.workflow.drawing import as_mermaid, as_tree
from turnout.workflow.parsing import parse_definition, validate
from turnout.workflow.schedules import Schedule, due_times
from turnout.workflow.snapshot import Snapshot
from turnout.workflow.svg import as_svg
from turnout.workflow.validation import JsonCheck
from turnout.workflow.variables import fill

seeded = settings(derandomize=True, max_examples=300, deadline=None, database=None)

MANIFEST = {
    "schedules": [schedule(timezone="Europe/Paris", route_selections={"mode": "audit"}, human_inputs={"approval": 1})],
    "budget": {"run_usd": 1.5, "prices": {"ollama:qwen3": {"input": 1, "output": 2}}},
    "capabilities": {"models": {"low": "ollama:qwen3"}, "mcp_servers": {"web": {"url": "http://localhost/mcp"}}},
    "notifications": {"urls": ["secret:HOOK"]},
    "backup": {"destinations": ["../backups"]},
}
SNAPSHOTS = [
    workflow_of(six_routes(), files={"workflow.json": MANIFEST}).snapshot,
    *[workflow_of([], files={"planning/plan.json": nightly_invoices()}).snapshot] * 3,
    *(Snapshot.read(plan.parents[1]) for plan in sorted(Path(turnout.__file__).parent.glob("templates/*/*/plan.json"))),
]
AWKWARD = [None, True, 0, -1, 1.5, 1e308, 10**30, "", " ", "end", "..", "/", "a\0", "²", "{{X}}", "x" * 300, [], {}]


def made_of(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=10).map("".join)


def places(value):
    """Each (container, key) in a JSON value."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@seeded
@given(st.sampled_from(SNAPSHOTS), st.randoms(use_true_random=True))
def test_a_workflow_with_any_value_anywhere_is_checked_and_drawn_or_refused_by_file(snapshot, random):
    documents = {name: json.loads(data) for name, data in snapshot.files.items() if name.endswith(".json")}
    spots = [spot for document in documents.values() for spot in places(document)]
    for container, key in random.sample(spots, random.randint(1, 2)):
        other, its_key = random.choice(spots)
        container[key] = deepcopy(random.choice([other[its_key], random.choice(AWKWARD)]))
    files = {**snapshot.files, **{name: json.dumps(document).encode() for name, document in documents.items()}}
    try:
        workflow = parse(Path("/nonexistent/flow"), Snapshot.of(files))
    except Refusal as refusal:
        assert refusal.message.startswith(tuple(documents))  # noqa: PT017 (either outcome is right)
    else:
        assert all(finding.message for finding in check(workflow, secrets=()))
        assert all(draw(workflow) for draw in (as_tree, as_mermaid, as_svg, diagram))


@seeded
@given(
    made_of(*'{}[]:,"\\\n\r\0é', '"a"', "1.50", "1e999", "9" * 5000, "//", "null", '"\\ud800"', "\ufeff"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"]),
    st.binary(max_size=1),
)
def test_any_bytes_are_read_as_the_standard_library_reads_them_or_refused(text, encoding, tail):
    data = text.encode(encoding) + tail
    with suppress(Refusal):
        assert parse_definition(data, "file") == json.loads(data)


@seeded
@given(st.lists(made_of(*"*/-,#?L0159²", "W", "MON", "31", "FEB").filter(bool) | st.just("*"), min_size=5, max_size=6))
def test_a_cron_expression_that_is_accepted_gives_instants_in_order(fields):
    with suppress(Refusal):
        accepted = validate(Schedule, schedule(cron=" ".join(fields)), "file")
        instants = [START, *islice(due_times(accepted.cron_expression, UTC, START), 3)]
        assert len(instants) == 4
        assert all(earlier < later for earlier, later in pairwise(instants))


@seeded
@given(
    made_of(*".[]*?@()':,-/|&0a", "..", "==", "=~", "1e999", "[?@.a", "length(", " in ", "9" * 30),
    made_of(*"()[]{}*+?\\^|a1,", "(?", "(?P<", "(?i)", "{9}"),
)
def test_a_gates_path_and_pattern_are_refused_on_reading_or_can_be_applied(path, pattern):
    for fields in ({"path": f"${path}"}, {"path": "$..a", "pattern": pattern}):
        with suppress(Refusal):
            accepted = validate(JsonCheck, fields, "file")
            assert all(failure.startswith("$") for failure in failed_checks({"a": [1, {"a": "x"}]}, [accepted]))


@seeded
@given(made_of("# /// script\n", "# ///\n", "# ", "\n", "dependencies = ", "requires-python = ", *'[]",=1', '">=3"'))
def test_a_scripts_header_gives_requirements_or_says_what_is_wrong(header):
    with suppress(Failure):
        assert all(isinstance(each, str) for each in _header_dependencies(f"# /// script\n{header}\n# ///\n"))


@seeded
@given(made_of("{{", "}}", "{", "A", "B", ".", "a", " ", "\n"), made_of("{{A}}", "{{.a}}", "\\1", "\\g<0>"))
def test_a_value_is_filled_in_as_it_is_and_never_expanded(text, value):
    with suppress(Failure):
        assert fill(text, {"A": value}, {"a": value}) == fill(text, {"A": "\0"}, {"a": "\0"}).replace("\0", value)


@seeded
@given(st.lists(made_of(*"12aAß ", "option", "SS"), min_size=1, max_size=4), made_of(*"12aAß \0", "option", "ss"))
def test_an_answer_means_one_of_the_options_or_is_refused(options, answer):
    with suppress(Refusal):
        assert interpret(answer, spellings(options), options, "step") in options


@seeded
@given(
    made_of(*',;\t"\n\r\0 a[]{}:1', "sep=;", '"a"', "\ufeff"),
    st.sampled_from(["a.csv", "a.json", "a.jsonl"]),
    st.binary(max_size=1),
)
def test_any_items_file_gives_a_list_or_a_failure_that_names_it(text, name, tail):
    try:
        assert isinstance(parse_items(text.encode() + tail, name, "$[*]"), list)
    except Failure as failure:
        assert failure.message.startswith(name)  # noqa: PT017 (either outcome is right)
