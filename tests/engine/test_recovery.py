import signal
import threading

import pytest

from support.model import Status, call
from support.site import BLOCK, agent, eventually, output, processes_under, release, script, trail, visited
from turnout import Refusal

DAEMON = "import subprocess; subprocess.Popen(['sleep', '300'], start_new_session=True, env={})\n"
KEY = "Path('key').write_text(os.environ['TURNOUT_IDEMPOTENCY_KEY']); print('sending'); (DB / 'ready').touch()\n"
BLOCKING_COMMAND = 'echo shell >> "${DB_PATH%/*}/trail"; touch "${DB_PATH%/*}/ready"; sleep 300'


def stuck(site, steps, *words, **options):
    """A command whose run has reached the step that touches db/ready."""
    flow = site.workflow(steps, **options)
    process = site.start("run", flow, *words)
    eventually((flow / "db/ready").exists)
    return flow, process


def sending(site, **config):
    steps = [script("first"), script("send", code=DAEMON + KEY + BLOCK), script("last")]
    return stuck(site, steps, "--unattended", configs={"send": config})


@pytest.mark.parametrize(
    ("answer", "scripts", "statuses"),
    [
        ("retry", ["first", "send", "send", "last"], ["completed", "interrupted", "completed", "completed"]),
        ("skip", ["first", "send", "last"], ["completed", "skipped", "completed"]),
        ("fail", ["first", "send"], ["completed", "failed"]),
    ],
)
def test_a_script_that_was_cut_off_is_a_persons_decision(site, answer, scripts, statuses):
    flow, process = sending(site)
    run_id = site.crash(process)
    assert site.api.get_run(run_id).status == site.api.runs(flow).runs[0].status == "interrupted"
    [question] = site.api.resume(run_id).questions
    assert (question.options, processes_under(flow)) == (["retry", "skip", "fail"], [])
    release(flow)
    run = site.api.answer(question.id, answer)
    assert (trail(flow), [visit.status for visit in run.steps]) == (scripts, statuses)


def test_an_idempotent_script_runs_again_with_the_same_key_and_its_first_try_is_kept(site):
    flow, process = sending(site, idempotent=True)
    run_id = site.crash(process)
    resumed = site.api.submit("resume_run", run_id=run_id)
    eventually(lambda: trail(flow) == ["first", "send", "send"])
    release(flow)
    run = resumed.result()
    assert run.status == "completed"
    assert output(run, "send/key") == output(run, "send~1/key")


def test_a_run_with_a_live_owner_cannot_be_resumed(site):
    sending(site)
    [run] = site.api.runs().runs
    with pytest.raises(Refusal, match="another process"):
        site.api.resume(run.run_id)
    assert run.status == "running"


def test_recovery_gives_up_on_a_run_that_keeps_losing_its_owner(site):
    flow, process = sending(site, idempotent=True)
    for tries in (2, 3, 4):
        process = site.start("resume", site.crash(process))
        eventually(lambda tries=tries: trail(flow).count("send") == tries)
    run = site.api.resume(site.crash(process))
    assert (run.error.code, processes_under(flow)) == ("recovery-limit", [])
    release(flow)
    assert site.api.resume(run.run_id).status == "completed"


@pytest.mark.parametrize("how", ["cancel", "ctrl-c", "cancel after a crash"])
def test_a_cancelled_run_leaves_no_process(site, how):
    flow, process = sending(site)
    run_id = site.crash(process) if "crash" in how else site.api.runs().runs[0].run_id
    if how == "ctrl-c":
        process.send_signal(signal.SIGINT)
        eventually(lambda: site.api.get_run(run_id).status == "cancelled")
    else:
        assert site.api.cancel(run_id).status == "cancelled"
    assert processes_under(flow) == []
    assert process.wait() == (-signal.SIGKILL if "crash" in how else 1)
    assert [visit.status for visit in site.api.get_run(run_id).steps] == ["completed", "cancelled"]


def test_being_told_to_stop_ends_the_processes_and_leaves_the_run_resumable(site):
    flow, process = sending(site)
    process.terminate()
    assert (process.wait(), processes_under(flow)) == (1, [])
    [question] = site.api.resume(site.api.runs().runs[0].run_id).questions
    assert question.context == {"output so far": "sending\n"}


def test_resuming_a_failed_run_tries_only_the_failed_step_and_keeps_its_record(site):
    flaky = "Path('note').write_text('try'); sys.exit(not (DB / 'release').exists() and 'no luck')"
    flow = site.workflow([script("first"), script("flaky", code=flaky), script("last")])
    run = site.api.run(flow)
    assert (run.error.code, run.error.message.splitlines()[-1]) == ("script-failed", "no luck")
    release(flow)
    run = site.api.resume(run.run_id)
    assert (run.status, run.error, trail(flow)) == ("completed", None, ["first", "flaky", "flaky", "last"])
    assert (run.steps[1].status, output(run, "flaky~1/note")) == ("failed", "try")


def test_a_cut_off_tool_call_is_reported_as_unknown_and_nothing_finished_is_repeated(site, model):
    calls = [call("run_shell", command=BLOCKING_COMMAND), call("write_file", path="b", content="b")]
    model.says("First turn.", call("write_file", path="a", content="a"), calls)
    flow, process = stuck(site, [agent("work", items=[{"message": "Go on."}])])
    before = len(model.requests)
    run = site.api.resume(site.crash(process))
    assert (run.status, trail(flow), processes_under(flow)) == ("completed", ["shell"], [])
    [request] = model.requests[before:]
    assert request.messages[: len(model.requests[-2].messages)] == model.requests[-2].messages
    assert ["outcome is unknown" in result for result in request.results] == [False, True, False]
    assert output(run, "work/a") + output(run, "work/b") == "ab"


def test_a_cut_off_read_is_simply_repeated(site, model):
    slow = "with recursive n(i) as (select 1 union all select i + 1 from n where i < 8e6) select count(*) c from n"
    model.says(call("query_workflow_db", sql=slow))
    flow = site.workflow([agent("work")])
    process = site.start("run", flow)
    eventually((flow / "db/db.sqlite").exists)
    assert site.api.resume(site.crash(process)).status == "completed"
    assert (len(model.requests), model.requests[-1].results) == (2, ['[{"c": 8000000}]'])


def test_no_model_request_follows_a_cancel(site, model):
    go_on = threading.Event()
    model.reply = lambda request: go_on.wait(60) and call("list_files")
    running = site.api.submit("run_full_workflow", workflow=site.workflow([agent("work"), agent("more")]))
    eventually(lambda: model.requests)
    assert site.api.cancel(site.api.runs().runs[0].run_id).status == "cancelled"
    go_on.set()
    assert (visited(running.result()), len(model.requests)) == (["work"], 1)


def test_after_a_providers_failure_the_conversation_goes_on_where_it_was(site, model):
    model.says(call("run_shell", command='echo shell >> "${DB_PATH%/*}/trail"'), Status(400))
    flow = site.workflow([agent("work")])
    run = site.api.run(flow)
    assert run.error.code == "model-error"
    model.says()
    run = site.api.resume(run.run_id)
    assert (run.status, visited(run), trail(flow), model.requests[-1].turn) == ("completed", ["work"], ["shell"], 1)
