import json
import signal
import threading

import pytest

from support import model as stand_in
from support.editing import batch
from support.model import Status, call
from support.plans import branch
from support.server import Server
from support.site import BLOCK, eventually, processes_under, release, save, script, trail, writes
from support.terminal import Terminal
from turnout.errors import Refusal

GREET = [
    batch("add_regular_step", id="greet"),
    batch("write_step_script", step_id="greet", code=script("greet")["code"]),
]
RUN = call("run_full_workflow")


def say(site, message="Go on.", **arguments):
    return site.api.call("send_builder_message", workflow=site.flows / "flow", message=message, **arguments)


def chat_of(site):
    return site.api.call("get_builder_chat", workflow=site.flows / "flow")


def decide(site, value, **note):
    [question] = chat_of(site).questions
    site.api.answer(question.id, value, **note)
    return chat_of(site)


def test_it_creates_a_workflow_and_runs_it_once_allowed(site, model):
    model.says(
        call("create_workflow", reason="Asked"), call("apply_edits", reason="Asked", edits=GREET), RUN, "It ran."
    )
    flow = site.flows / "flow"
    asked = site.cli("build", flow, "Greet me.", status=3)
    assert "Allow the builder to run the workflow?" in asked.stdout
    assert (trail(flow), site.api.runs().runs) == ([], [])

    [question] = site.api.questions().questions
    assert "It ran." in site.cli("answer", question.id, "yes").stdout
    assert trail(flow) == ["greet"]
    assert json.loads(model.requests[-1].last)["status"] == "completed"
    assert {entry.actor for entry in site.api.call("get_changelog", workflow=flow).entries} == {"builder"}
    assert [(line["role"], line["tool"]) for line in site.json("build", flow)["lines"]] == [
        ("person", None),
        ("tool", "create_workflow"),
        ("tool", "apply_edits"),
        ("decision", None),
        ("run", None),
        ("tool", "run_full_workflow"),
        ("builder", None),
    ]
    costs = site.json("costs", flow)
    assert [(row["phase"], row["calls"]) for row in costs["by_phase"]] == [("builder", 4)]


def test_a_later_message_continues_the_chat_unless_a_new_one_is_asked_for(site, model):
    first, second = say(site, "One."), say(site, "Two.")
    assert (first.run_id, model.requests[-1].prompts) == (second.run_id, ["One.", "Two."])
    assert say(site, "Three.", new_chat=True).run_id == chat_of(site).run_id != first.run_id
    assert model.requests[-1].prompts == ["Three."]


def test_its_tools_are_held_to_its_workflow_and_leave_out_the_chat_and_secrets(site, model):
    other = site.api.run(site.workflow([script("a")], "other"))
    site.workflow([script("mine")])
    model.says([call("get_plan", workflow="../other"), call("get_run", run_id=other.run_id)])
    say(site)
    plan, refusal = model.requests[-1].results
    assert ("mine" in plan, "Only workflows under" in refusal) == (True, True)
    schemas = {tool["function"]["name"]: tool["function"]["parameters"] for tool in model.requests[0].body["tools"]}
    assert schemas["add_regular_step"]["properties"]["validation_schema"]["additionalProperties"] is True
    assert not model.requests[0].tools & {"send_builder_message", "get_builder_chat", "set_secret", "write_file"}


def test_a_denied_call_is_not_made_and_each_call_is_asked_about(site, model):
    flow = site.workflow([script("a")])
    model.says([RUN, RUN, RUN])
    say(site)
    assert (decide(site, "allow").status, trail(flow)) == ("waiting", ["a"])
    assert (decide(site, "deny", note="Once is enough.").status, trail(flow)) == ("waiting", ["a"])
    chat = say(site, "Leave it.")
    assert (chat.status, trail(flow), site.api.questions().questions) == ("completed", ["a"], [])
    _, denied, dropped = model.requests[-1].results
    assert "Once is enough." in denied
    assert "was not made" in dropped


@pytest.mark.parametrize(
    ("edit", "shown"),
    [
        (batch("update_step_config", step_id="a", pass_env=["HOME"]), 'gains "HOME" in pass_env'),
        (batch("create_schedule", id="often", cron_expression="* * * * *"), "runs on the schedule"),
    ],
)
def test_widening_and_scheduling_wait_for_the_person(site, model, edit, shown):
    flow = site.workflow([script("a")])
    model.says(call("apply_edits", reason="Needed", edits=[edit]))
    assert shown in say(site).questions[0].question
    assert site.api.call("get_changelog", workflow=flow).entries == []
    decide(site, "allow", note="Just this once.")
    assert len(site.api.call("get_changelog", workflow=flow).entries) == 1
    assert model.requests[-1].last.endswith("Just this once.")


def test_before_it_answers_a_question_the_person_sees_that_question(site, model):
    draft = script("draft", code=writes("draft.txt", "Dear all"), context_output="draft.txt")
    approval = branch("ok", {"yes": "send", "no": "end"}, route_source="human", context_dependencies=["draft.txt"])
    flow = site.workflow([draft, approval, script("send")])
    [waiting] = site.api.run(flow).questions
    model.says(
        call("answer_question", question_id="q-0", value="yes"),
        call("answer_question", question_id=waiting.id, value="yes"),
    )
    [question] = say(site).questions
    assert question.question == 'Answer "yes" to this? Which way?'
    assert ("Dear all" in question.context["draft.txt"], trail(flow)) == (True, ["draft"])
    decide(site, "allow")
    assert trail(flow) == ["draft", "send"]


def test_a_crash_during_an_allowed_call_does_not_repeat_it(site, model):
    flow = site.workflow([script("a", code=BLOCK)])
    model.says(RUN)
    process = site.start("answer", say(site).questions[0].id, "allow")
    eventually(lambda: trail(flow))
    site.crash(process)
    release(flow)
    assert chat_of(site).status == "interrupted"
    assert site.json("build", flow)["status"] == "completed"
    assert ("outcome is unknown" in model.requests[-1].last, trail(flow)) == (True, ["a"])


def test_stopping_a_reply_cancels_the_run_that_it_began(site, model):
    flow = site.workflow([script("a", code=BLOCK)])
    model.says(RUN)
    process = site.start("answer", say(site).questions[0].id, "allow")
    eventually(lambda: trail(flow))
    with pytest.raises(Refusal, match="still replying"):
        say(site)
    process.send_signal(signal.SIGINT)
    assert (process.wait(), site.api.runs().runs[0].status, processes_under(flow)) == (1, "cancelled", [])
    assert say(site).status == "completed"


def test_a_failed_reply_can_be_resumed_and_a_broken_plan_is_no_obstacle(site, model):
    save(site.workflow([]) / "planning/plan.json", {"steps": [{"type": "regular", "id": "a", "next_step_id": "b"}]})
    model.reply = lambda request: Status(402, "No credit")
    chat = say(site)
    assert (chat.status, "No credit" in chat.error.message) == ("failed", True)
    model.says(call("update_regular_step", existing_step_id="a", next_step_id=None, description="Do.", reason="Fix"))
    assert site.api.resume(chat.run_id).status == "completed"
    site.cli("check", site.flows / "flow")


def test_without_a_model_nothing_is_made(site):
    assert "TURNOUT_MODEL" in site.cli("build", site.flows / "flow", "Hello", status=2).stderr
    assert (chat_of(site).run_id, list(site.flows.iterdir())) == (None, [])


def test_a_server_shows_the_reply_while_it_is_being_written_and_keeps_it_if_stopped(site, model, monkeypatch):
    seen = threading.Event()

    class Halting(stand_in.ChatCompletions):
        def complete(self, request, message):
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.send_header("Connection", "close")
            self.end_headers()
            for text, finish in (("First half, sec", None), ("ond half.", "stop")):
                choice = {"index": 0, "delta": {"role": "assistant", "content": text}, "finish_reason": finish}
                chunk = {"id": "c", "created": 1, "model": "gpt-4o", "object": "chat.completion.chunk"}
                self.wfile.write(f"data: {json.dumps(chunk | {'choices': [choice]})}\n\n".encode())
                seen.wait(60)

    with stand_in.serving(Halting) as halting:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{halting.url}/v1")
        server = Server(site)
        stopped = server.call("send_builder_message", workflow="other", message="Hello")
        eventually(lambda: server.call("get_builder_chat", workflow="other")["partial"])
        server.call("cancel_run", run_id=stopped["run_id"])
        last = server.call("get_builder_chat", workflow="other")["lines"][-1]
        assert (last["role"], last["text"]) == ("stopped", "First half, ")
        sent = server.call("send_builder_message", workflow="new", message="Hello")
        assert eventually(lambda: server.call("get_builder_chat", workflow="new")["partial"]) == "First half, "
        seen.set()
        events = [entry for _, entry in server.events(sent["run_id"])]
    assert (
        "".join(each["details"]["text"] for each in events if each["kind"] == "Streamed") == "First half, second half."
    )
    chat = server.call("get_builder_chat", workflow="new", after=sent["seq"])
    assert ([line["text"] for line in chat["lines"]], chat["partial"]) == (["First half, second half."], "")


def test_on_a_terminal_it_is_a_chat_that_can_be_left_and_taken_up(site, model):
    flow = site.workflow([script("a")])
    model.says("What for?", RUN, "It ran.")
    terminal = Terminal(site, "build", flow, "Hello")
    terminal.expect("What for?")
    terminal.answer("> ", "Run it.\n")
    terminal.answer("Answer: ", "\x04")
    terminal.answer("> ", "\x04")
    terminal.finish()
    assert trail(flow) == []

    terminal = Terminal(site, "build", flow)
    terminal.expect("> Run it.")
    terminal.answer("Answer: ", "y\n")
    terminal.expect("It ran.")
    terminal.answer("> ", "\x04")
    terminal.finish()
    assert trail(flow) == ["a"]


def test_a_new_chat_withdraws_the_old_chats_question(site, model):
    site.workflow([script("greet")])
    model.says(RUN)
    [question] = say(site).questions
    model.says("Hello.")
    say(site, new_chat=True)
    assert site.api.questions().questions == []
    with pytest.raises(Refusal, match="withdrawn"):
        site.api.answer(question.id, "allow")


def test_an_error_stays_in_the_transcript_after_the_next_message(site, model):
    site.workflow([script("greet")])
    model.says(Status(401))
    failed = say(site)
    model.says("Hello.")
    assert [(line.role, line.text) for line in say(site, "Again.").lines[1:]] == [
        ("error", failed.error.message),
        ("person", "Again."),
        ("builder", "Hello."),
    ]


def test_it_uses_the_workflows_model_though_the_plan_is_broken(site, model, monkeypatch):
    flow = site.workflow([script("greet")], manifest={"capabilities": {"models": {"builder": "openai-chat:gpt-4o"}}})
    save(flow / "planning/plan.json", "{")
    monkeypatch.delenv("TURNOUT_MODEL")
    model.says("I will mend it.")
    assert say(site).lines[-1].text == "I will mend it."
