"""What real models and servers send besides a clean reply, and files as people really save them."""

import asyncio
import json
import zlib

import httpx2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import providers
from support.model import Call, call, serving
from support.plans import branch
from support.site import agent, output, script, trail
from turnout.agents.backend import reports_failure
from turnout.agents.mcp.surrogates import WellFormedStream
from turnout.agents.unicode import well_formed

NOTE = call("write_file", path="note.txt", content="hi")


def in_order(server, *replies):
    remaining = iter(replies)
    server.reply = lambda request: next(remaining, "Done.")


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        ("If it were wrong I would say\nSTATUS: FAILED\n</think>\nIt is right.", "completed"),
        ("It cannot be done.</think>STATUS: FAILED", "failed"),
        ("STATUS: FAILED\nThe template lacks `</think>` at its end.", "failed"),
    ],
)
def test_reasoning_before_a_lone_closing_tag_is_not_the_answer(site, model, reply, status):
    in_order(model, reply)
    assert site.api.run(site.workflow([agent("one", items=[{"message": "More."}])])).status == status


def test_a_failure_counts_as_a_line_or_as_the_last_sentence():
    assert reports_failure("The file is missing. **STATUS: FAILED**\n")
    assert not reports_failure("It worked, so there is no need for STATUS: FAILED.")


@pytest.mark.parametrize(
    "text",
    [
        '<tool_call>\n{"name": "write_file", "arguments": {"path": "note.txt"}}\n</tool_call>',
        'I will write it.\n```json\n{"name": "write_file", "parameters": {"path": "note.txt"}}\n```',
        '[write_file(path="note.txt", content="hi")]',
        "[TOOL_CALLS]write_file[ARGS]{}",
    ],
)
def test_a_model_that_writes_a_call_as_text_is_told_and_makes_it(site, model, text):
    in_order(model, text, NOTE, 'I called `write_file(path="note.txt")`, and it worked.')
    run = site.api.run(site.workflow([agent("one")]))
    assert (run.status, output(run, "one/note.txt"), len(model.requests)) == ("completed", "hi", 3)
    assert "written as text" in model.requests[1].last


def test_a_model_that_only_ever_writes_calls_as_text_fails_with_that_cause(site, model):
    model.reply = lambda request: '<tool_call>{"name": "list_files", "arguments": {}}</tool_call>'
    assert "wrote a tool call as text" in site.api.run(site.workflow([agent("one")])).error.message


def test_arguments_may_be_null_blank_or_an_object(site, model):
    model.says([Call("list_files", arguments) for arguments in (None, " ", "null", {"path": "."})])
    assert site.api.run(site.workflow([agent("one")])).status == "completed"
    assert model.requests[-1].results == ["The folder is empty."] * 4


@pytest.mark.parametrize("cycle", [1, 2])
def test_a_call_or_a_cycle_that_changes_nothing_is_stopped_after_three_rounds(site, model, cycle):
    calls = [call("run_shell", command="echo sent >> outbox"), call("query_workflow_db", sql="SELECT 1")]
    model.reply = lambda request: calls[request.turn % cycle]
    run = site.api.run(site.workflow([agent("one")]))
    assert run.error.code == "repeated-call"
    assert len(output(run, "one/outbox").split()) == 2 + cycle  # the second call is itself new, once
    assert "was not made" in model.requests[-1].results[-cycle]


def test_a_call_may_be_repeated_while_the_work_moves_on(site, model):
    model.says(*([call("write_file", path="a", content=str(n)), call("list_files")] for n in range(8)))
    assert site.api.run(site.workflow([agent("one")])).status == "completed"
    assert model.requests[-1].results[-1] == "a"


@pytest.mark.parametrize(
    ("name", "handler"),
    [
        ("openai-chat:gpt-4o", providers.Faltering),
        ("openai:gpt-6.1-sol", providers.Responses),
        ("anthropic:claude-sonnet-5-5", providers.Anthropic),
    ],
)
def test_half_an_emoji_in_a_reply_is_replaced(site, monkeypatch, name, handler):
    with serving(handler) as server:
        providers.use(monkeypatch, server, name)
        server.says("Nice \ud83d")
        run = site.api.run(site.workflow([agent("one", items=[{"message": "More."}])]))
    assert run.status == "completed", run.error
    assert "Nice \ufffd" in str(server.requests[-1].body)


@settings(derandomize=True, max_examples=200)
@given(st.lists(st.sampled_from(["\ud83d", "\ude00", "\\", "ud83d", "é", " "])).map("".join), st.integers(1, 9))
def test_an_mcp_servers_json_is_well_formed_however_it_is_cut_into_chunks(text, size):
    data = json.dumps(text).encode()

    class Chunks(httpx2.AsyncByteStream):
        async def __aiter__(self):
            for start in range(0, len(data), size):
                yield data[start : start + size]

    async def read():
        return b"".join([chunk async for chunk in WellFormedStream(Chunks())])

    assert json.loads(asyncio.run(read())) == well_formed(text)


def test_edits_keep_a_files_encoding_and_line_ends(site, model):
    forms = {"crlf": ("", "utf-8"), "bom": ("", "utf-8-sig"), "le": ("", "utf-16"), "be": ("\ufeff", "utf-16-be")}

    def saved(text):
        return {f"db/{name}": (mark + text).encode(encoding) for name, (mark, encoding) in forms.items()}

    flow = site.workflow([agent("one")], files=saved("pears,£3\r\nplums,4\r\n"))
    change = {"old_text": "pears,£3\nplums,4", "new_text": "pears,€6\nfigs,7"}
    model.says([call("edit_file", path=str(flow / "db" / name), **change) for name in forms])
    site.api.run(flow)
    expected = saved("pears,€6\r\nfigs,7\r\n")
    assert {name: (flow / name).read_bytes() for name in expected} == expected


def test_a_file_that_is_not_utf8_is_never_guessed_at_or_damaged(site, model):
    flow = site.workflow([agent("one")], files={"db/price": "tea £24".encode("cp1252")})
    path = str(flow / "db/price")
    model.says(
        [
            call("read_file", path=path),
            call("read_file", path=path, encoding="cp1252"),
            call("edit_file", path=path, old_text="tea", new_text="thé"),
            call("edit_file", path=path, old_text="24", new_text="25"),
            call("edit_file", path=path, old_text="tea £", new_text="thé €", encoding="cp1252"),
        ]
    )
    site.api.run(flow)
    escaped, decoded, refused, *_ = model.requests[-1].results
    assert ("not UTF-8" in escaped, escaped.endswith(r"tea \xa324"), decoded) == (True, True, "tea £24")
    assert "Pass its encoding" in refused
    assert (flow / "db/price").read_bytes() == "thé €25".encode("cp1252")


def test_a_pdf_that_holds_a_secret_is_not_sent(site, model):
    site.api.call("set_secret", name="TOKEN", value="hunter2-very-secret")
    pdf = b"%PDF-1.4\nstream\n" + zlib.compress(b"(key: hunter2-very-secret) Tj" * 9) + b"\nendstream"
    flow = site.workflow([agent("one")], files={"db/a.pdf": pdf})
    model.says(call("read_file", path=str(flow / "db/a.pdf")))
    site.api.run(flow)
    assert "holds a secret" in model.requests[-1].last
    assert "application/pdf;base64" not in str(model.requests[-1].body)


def route_file(content):
    return call("write_file", path="route_selection.json", content=content)


@pytest.mark.parametrize(
    ("first", "told"),
    [('```json\n{"select_route": "refund"}\n```', "Remove the ```"), ('{"select_route": "Refund"}', '"refund"')],
)
def test_a_bad_route_file_is_repaired_in_the_same_conversation(site, model, first, told):
    reads = {"context_dependencies": ["route_selection.json"]}
    steps = [
        agent("sort", context_output="route_selection.json"),
        branch("pick", {"refund": "size", "other": "end"}, **reads),
        # The second switch has other routes, and a file of the same name from another agent.
        agent("size", context_output="route_selection.json"),
        branch("how", {"small": "pay", "large": "end"}, **reads),
        script("pay"),
    ]
    good, second = route_file('{"select_route": "refund"}'), route_file('{"select_route": "small"}')
    in_order(model, route_file(first), "Done.", good, "Done.", second)
    assert site.api.run(flow := site.workflow(steps)).status == "completed"
    assert (trail(flow), len(model.requests)) == (["pay"], 6)
    assert told in model.requests[2].last
