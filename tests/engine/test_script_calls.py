import json

from support.servers import declaring, kit, logged
from support.site import BLOCK, agent, eventually, output, processes_under, release, save, script, trail

IMPORTS = """\
from turnout_step import *
def keep(value): Path("out.json").write_text(json.dumps(value, default=str))
def refused(function, /, *args, **named):
    try: function(*args, **named)
    except CallError as error: return str(error)
"""
ECHO = 'Path("task.txt").write_text(os.environ["TASK_INSTRUCTIONS"]); print("did", os.environ["TASK_ID"])\n'


def parent(code, *children, **fields):
    routes = [{"route_id": child["id"], "sub_agent_step": child} for child in children]
    return script("parent", code=IMPORTS + code, predefined_routes=routes or None, **fields)


def kept(run):
    assert run.status == "completed", run.error
    return json.loads(output(run, "parent/out.json"))


def test_routes_run_concurrently_and_their_results_come_in_order(site, model):
    meet = 'while (DB / "trail").read_text().count("echo") < 2: time.sleep(0.02)\n'
    code = """
tasks = [Task("echo", "one", "a"), Task("broken"), Task("writer", "Be brief."), Task("echo", "two", "b")]
keep([[result.status, result.text.strip()] for result in call_routes(tasks)])
"""
    children = [script("echo", code=meet + ECHO), script("broken", code="sys.exit('no luck')"), agent("writer")]
    gate = {"tool_calls": [{"tool": "call_sub_agent", "min_calls": 3}]}
    run = site.api.run(str(site.workflow([parent(code, *children, validation_schema=gate)])))
    assert kept(run) == [
        ["completed", "did a"],
        ["failed", "The script exited with status 1:\nno luck"],
        ["completed", "Done."],
        ["completed", "did b"],
    ]
    assert "Be brief." in model.requests[0].last
    assert [entry["ok"] for entry in logged(site, run, "ScriptCallReturned")] == [True, False, True, True]
    assert 'call_sub_agent {"route_id": "writer"' in site.cli("logs", run.run_id).stdout


def test_a_results_folder_stays_put_when_its_route_is_called_again(site):
    code = 'results = [call_route("echo", word) for word in "xyz"]\n'
    code += 'keep([(result.folder / "task.txt").read_text() for result in results])'
    assert kept(site.api.run(str(site.workflow([parent(code, script("echo", code=ECHO))])))) == ["x", "y", "z"]


def test_threads_call_tools_at_once_from_their_own_packages_with_no_network(site):
    site.api.call("set_secret", name="TOKEN", value="hunter2-very-secret")
    code = """
# /// script
# dependencies = ["six"]
# ///
import six
from concurrent.futures import ThreadPoolExecutor
met = list(ThreadPoolExecutor(2).map(call_tool, ["meet", "s:meet"]))
keep([met, call_tool("variable", name="T"), refused(call_tool, "read_file", path="absent"), refused(call_tool, "pid")])
"""
    gate = {"tool_calls": [{"tool": "meet", "min_calls": 2}, {"tool": "s:variable"}]}
    configs = {"parent": {"selected_tools": ["s:meet", "s:variable", "s:read_file"], "network": False}}
    manifest = declaring(s=kit(env={"T": "secret:TOKEN"}))
    run = site.api.run(str(site.workflow([parent(code, validation_schema=gate)], configs=configs, manifest=manifest)))
    met, secret, failed, unselected = kept(run)
    assert (met, secret) == (["met", "met"], "[secret:TOKEN]")
    assert "No such file" in failed
    assert 'has no tool "pid"' in unselected
    assert [entry["name"] for entry in logged(site, run, "ScriptCalled")][2:] == ["s:variable", "s:read_file"]


def test_a_step_with_nothing_to_call_has_no_channel_and_is_told_so(site):
    code = 'keep(["TURNOUT_CHANNEL" in os.environ, refused(call_tool, "x")])'
    has_channel, message = kept(site.api.run(str(site.workflow([parent(code)]))))
    assert not has_channel
    assert "needs predefined_routes" in message


def test_bad_messages_get_errors_and_start_nothing(site):
    code = r"""
channel = int(os.environ["TURNOUT_CHANNEL"])
answers, errors = open(channel, "rb", closefd=False), []
for line in [b"hello", b"1 {", b"2 []", b'3 {"tasks": 4}', b"4 \xff", b"5 " + b"[" * 9999, b"6 " + b"x" * 9 * 2**20]:
    with open(channel, "wb", closefd=False) as requests:
        requests.write(line + b"\n")
    errors.append(json.loads(answers.readline().partition(b" ")[2])["error"])
errors.append(refused(call_tool, "x", data="x" * 9 * 2**20))
errors.append(refused(call_tool, "x", data=float("nan")))
errors.append(refused(call_routes, [Task("echo"), Task("ecko")]))
keep([errors, call_route("echo", "still works").status])
"""
    folder = site.workflow([parent(code, script("echo", code=ECHO))])
    errors, status = kept(site.api.run(str(folder)))
    assert all(errors)
    assert "8 MB" in errors[6]
    assert "8 MB" in errors[7]
    assert (status, trail(folder)) == ("completed", ["parent", "echo"])


def test_children_that_a_script_leaves_running_are_cancelled(site):
    code = """
import threading
threading.Thread(target=call_route, args=["slow"], daemon=True).start()
while "slow" not in (DB / "trail").read_text(): time.sleep(0.02)
"""
    folder = site.workflow([parent(code, script("slow", code=BLOCK))])
    run = site.api.run(str(folder))
    assert [(visit.step_id, visit.status) for visit in run.steps] == [("parent", "completed"), ("slow", "cancelled")]
    assert processes_under(folder) == []


def test_a_script_that_times_out_does_not_wait_for_its_children(site):
    steps = [parent('call_route("slow")', script("slow", code=BLOCK))]
    folder = site.workflow(steps, configs={"parent": {"timeout_seconds": 2}})
    assert site.api.run(str(folder)).error.code == "timeout"
    assert processes_under(folder) == []


def test_after_a_crash_a_childs_question_parks_the_run_and_finished_children_are_not_repeated(site):
    code = 'keep([call_route("quick").status, call_route("slow").status])'
    steps = [parent(code, script("quick"), script("slow", code=BLOCK))]
    folder = site.workflow(steps, configs={"parent": {"idempotent": True}})
    process = site.start("run", folder)
    eventually(lambda: "slow" in trail(folder))
    [question] = site.api.resume(site.crash(process)).questions
    assert question.step_id == "slow"
    release(folder)
    assert kept(site.api.answer(question.id, "retry")) == ["completed", "completed"]
    assert trail(folder) == ["parent", "quick", "slow", "slow", "parent"]


def test_a_child_that_must_ask_stops_the_script_and_its_work_is_not_paid_for_twice(site, model):
    code = 'keep([call_route("writer", task).text for task in ("First.", "Second.")])'
    budget = {"run_usd": 0.03, "prices": {"openai-chat:gpt-4o": {"input": 0, "output": 100}}}
    steps = [parent(code, agent("writer"))]
    folder = site.workflow(steps, configs={"parent": {"idempotent": True}}, manifest={"budget": budget})
    run = site.api.run(str(folder))
    assert (run.status, len(model.requests), processes_under(folder)) == ("waiting", 1, [])
    assert kept(site.api.answer(run.questions[0].id, "continue")) == ["Done.", "Done."]
    assert (len(model.requests), trail(folder)) == (2, ["parent", "parent"])


def test_a_task_hands_over_files_that_only_the_script_was_granted(site, model):
    save(site.root / "inbox/a.txt", "first")
    save(site.root / "closed.txt", "closed")
    code = f"""
note = Path(os.environ["TMPDIR"], "note.txt"); note.write_text("second")
files = [{str(site.root / "inbox/a.txt")!r}, note]
shown, _ = call_routes([Task("show", files=files), Task("reader", files=files[0])])
keep([shown.text.split(), refused(call_route, "show", files={str(site.root / "closed.txt")!r})])
"""
    show = script("show", code="print(*(Path(each).read_text() for each in sys.argv[1:]))")
    typed = agent("reader", context_output="a.json", output_schema={"type": "object"})
    model.says("{}")
    configs = {"parent": {"additional_read_paths": [str(site.root / "inbox")]}}
    shown, refusal = kept(site.api.run(site.workflow([parent(code, show, typed)], configs=configs)))
    assert shown == ["first", "second"]
    assert "may not read" in refusal
    assert "a.txt>\nfirst\n" in model.requests[0].prompts[0]
