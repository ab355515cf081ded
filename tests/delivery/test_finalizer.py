import asyncio
import json
import re
import subprocess
import sys
import threading

from support.plans import ask, branch, routing
from support.site import eventually, output, release, save, script, writes
from turnout.delivery import deliver, finalize, finalize_pending, is_finalized
from turnout.delivery.finalizer import unfinalized
from turnout.store.digests import Digest
from turnout.store.locks import Lock
from turnout.store.notifications import latest_by_route
from turnout.store.workflows import key_of

ROUTES = [
    routing("mode", {"busy": "count", "quiet": "sweep"}),
    script("count", "end", "print('Counted 3 <b>orders</b>')\n" + writes("orders.json", [1, 2, 3])),
    script("sweep", "end", "sys.exit('The disk is full')"),
]


def test_a_scheduled_run_is_reported_by_mail_and_over_http(site, home, hook, mailbox):
    schedule = {"id": "daily", "cron_expression": "0 9 * * *", "route_selections": {"mode": "busy"}}
    flow = site.workflow(ROUTES, manifest={"schedules": [schedule], "notifications": {"urls": [hook.url, mailbox.url]}})
    run_id = site.api.call("trigger_schedule", workflow=flow, id="daily").run_id

    [post], [mail] = hook.posts, mailbox.mails
    html, text = (mail.get_body([kind]).get_content() for kind in ("html", "plain"))
    assert post["title"] == mail["Subject"] == "flow / busy completed"
    assert "Counted 3 &lt;b&gt;orders&lt;/b&gt;" in html
    for body in (post["message"], text):
        assert "Counted 3 <b>orders</b>" in body
        assert f"{flow}/runs/{run_id}/execution/count/orders.json" in body
    assert is_finalized(home.db, run_id)


def finalizing(site, run_id):
    """A process of its own that finalizes a run."""
    code = "import asyncio, sys; from turnout.delivery import finalize; from turnout.store.home import Home; "
    code += "asyncio.run(finalize(Home(), sys.argv[1]))"
    site._processes.append(process := subprocess.Popen([sys.executable, "-c", code, run_id]))
    return process


def kill(process):
    process.kill()
    process.wait()


def test_each_stage_has_a_status_and_the_digest_is_stored_without_urls(site, scheduled, stages):
    scored = script("judge", code=writes("context_output.json", {"score": 4, "max_score": 5}))
    flow = site.workflow(ROUTES, evaluation=[{"id": "judge", "code": scored["code"]}])
    run_id = scheduled(flow, "busy")

    statuses = [(stage.name, stage.status) for stage in stages(run_id).values()]
    assert statuses == [("backup", "completed"), ("publish", "completed"), ("notify", "skipped")]
    [stored] = site.api.call("list_notifications", workflow=flow).notifications
    [entry] = stored.digest.routes
    assert (stored.status, entry.route, entry.status) == ("stored", ("mode", "busy"), "completed")
    assert [(fact.label, fact.value) for fact in entry.fields] == [("Score of judge", "4/5")]
    assert "Counted 3" in site.cli("notifications", flow, "--full").stdout
    assert "sent to nobody" in site.cli("stages", run_id).stdout


def test_a_run_with_no_schedule_is_left_alone(site, home, stages):
    run = site.api.run(site.workflow(ROUTES), route_selections={"mode": "busy"})
    asyncio.run(finalize(home, run.run_id))
    assert stages(run.run_id) == {}
    assert is_finalized(home.db, run.run_id)


def test_notify_goes_out_when_the_other_stages_fail_and_says_so(site, scheduled, stages, hook):
    save(site.root / "a-file", "")
    nowhere = {"destinations": str(site.root / "a-file/below")}
    flow = site.workflow(ROUTES, manifest={"notifications": {"urls": hook.url}, "backup": nowhere, "publish": nowhere})
    run_id = scheduled(flow, "busy")

    assert [stage.status for stage in stages(run_id).values()] == ["partial", "failed", "completed"]
    [post] = hook.posts
    assert (post["title"], post["type"]) == ("flow / busy completed, backup incomplete, publish failed", "warning")
    assert "Publish: failed. Not written to" in post["message"]


def test_a_failed_run_that_is_resumed_is_finalized_again(site, home, scheduled, hook):
    steps = [script("try", code="sys.exit(0 if (DB / 'release').exists() else 'Not yet')")]
    flow = site.workflow(steps, manifest={"notifications": {"urls": hook.url}})
    run_id = scheduled(flow)
    release(flow)
    site.api.resume(run_id)
    for _ in range(2):
        asyncio.run(finalize(home, run_id))

    assert [post["title"] for post in hook.posts] == ["flow failed", "flow completed"]
    assert "Not yet" in hook.posts[0]["message"]


def test_each_question_is_notified_once_with_the_draft_and_a_command_that_works(site, home, scheduled, hook):
    steps = [
        script("draft", code=writes("draft.json", "Dear customer"), context_output="draft.json"),
        branch("approve", {"send": "copies", "hold": "end"}, route_source="human", context_dependencies="draft.json"),
        ask("copies", response_type="multiple_choice", options=["2", "1"], context_output="copies.json"),
    ]
    flow = site.workflow(steps, manifest={"notifications": {"urls": hook.url}})
    run_id = scheduled(flow)
    asyncio.run(finalize_pending(home))
    [post] = hook.posts
    assert "Dear customer" in post["message"]
    assert "://" not in post["message"]

    for option in ("send", "2"):
        [words] = re.findall(rf"^{option}: turnout answer (.*)", hook.posts[-1]["message"], re.MULTILINE)
        run = site.api.answer(*words.split())
        asyncio.run(finalize_pending(home))
    assert json.loads(output(run, "copies/copies.json"))["response"] == "2"
    titles = ['flow is waiting at "approve"', 'flow is waiting at "copies"', "flow completed"]
    assert [post["title"] for post in hook.posts] == titles
    assert is_finalized(home.db, run_id)


def test_a_run_whose_finalizer_never_began_is_found_under_its_root(site, home, scheduled, hook):
    flow = site.workflow(ROUTES, manifest={"notifications": {"urls": hook.url}})
    run_id = scheduled(flow, "busy", finalized=False)
    asyncio.run(finalize_pending(home, site.root / "elsewhere"))
    assert (hook.posts, is_finalized(home.db, run_id)) == ([], False)

    for _ in range(2):
        asyncio.run(finalize_pending(home, site.flows))
    assert (len(hook.posts), is_finalized(home.db, run_id)) == (1, True)


def test_a_late_digest_does_not_hide_a_newer_status(site, home, scheduled):
    flow = site.workflow(ROUTES)
    scheduled(flow, "busy", finalized=False)
    newer = scheduled(flow, "busy")
    asyncio.run(finalize_pending(home))
    assert latest_by_route(home.db, key_of(home.db, flow), "run")["mode", "busy"].run_id == newer


def test_a_broken_manifest_does_not_silence_the_run(site, home, scheduled, hook):
    flow = site.workflow(ROUTES, manifest={"notifications": {"urls": hook.url}})
    run_id = scheduled(flow, "busy", finalized=False)
    save(flow / "workflow.json", "{")
    asyncio.run(finalize(home, run_id))
    assert len(hook.posts) == 1


def test_two_processes_at_once_send_one_notification(site, scheduled, stages, hook):
    flow = site.workflow(ROUTES, manifest={"notifications": {"urls": hook.url}})
    run_id = scheduled(flow, "busy", finalized=False)
    assert [process.wait() for process in [finalizing(site, run_id), finalizing(site, run_id)]] == [0, 0]
    assert len(hook.posts) == 1
    assert [stage.tries for stage in stages(run_id).values()] == [1, 1, 1]


def test_a_kill_between_stages_repeats_none_and_drops_none(site, home, scheduled, stages, hook):
    flow = site.workflow(ROUTES, manifest={"notifications": {"urls": hook.url}})
    run_id = scheduled(flow, "busy", finalized=False)
    held = Lock.take(home.lock_path(f"publish-{key_of(home.db, flow)}"))  # as another run's publishing would hold it
    process = finalizing(site, run_id)
    eventually(lambda: "publish" in stages(run_id))
    kill(process)
    held.release()
    assert [stage.status for stage in stages(run_id).values()] == ["completed", "interrupted"]

    asyncio.run(finalize_pending(home))
    after = stages(run_id)
    assert [(stage.status, stage.tries) for stage in after.values()] == [("completed", n) for n in (1, 2, 1)]
    assert "after an interruption" in after["publish"].reason
    assert len(hook.posts) == len(site.api.call("list_backups").backups) == 1


def test_a_kill_while_sending_repeats_only_the_unconfirmed_message_and_marks_it(
    site, home, scheduled, stages, hook, mailbox
):
    flow = site.workflow(ROUTES, manifest={"notifications": {"urls": [mailbox.url, f"{hook.url}?rto=60"]}})
    run_id = scheduled(flow, "busy", finalized=False)
    hook.gate.clear()
    process = finalizing(site, run_id)
    eventually(
        lambda: (
            hook.posts
            and site.api.call("list_notifications", workflow=flow).notifications[0].receipts[0].status == "sent"
        )
    )
    kill(process)
    hook.gate.set()

    asyncio.run(finalize_pending(home))
    assert len(mailbox.mails) == 1
    assert ["may be a repeat" in post["message"] for post in hook.posts] == [False, True]
    assert "perhaps twice" in stages(run_id)["notify"].reason


def test_a_pulse_pass_supplies_its_own_pages_and_digest(site, home, scheduled, stages, hook):
    manifest = {"notifications": {"urls": hook.url}, "publish": {"destinations": str(site.root / "www")}}
    run_id = scheduled(site.workflow(ROUTES, manifest=manifest), "busy", kind="pulse")
    assert [row["id"] for row in unfinalized(home.db, "pulse")] == [run_id]

    for _ in range(2):
        digest = Digest(title="Two findings", status="attention")
        asyncio.run(deliver(home, run_id, digest, {"index.html": b"Two"}, news=True))
    assert [page.read_text() for page in site.root.glob("www/*/pulse/index.html")] == ["Two"]
    assert [post["title"] for post in hook.posts] == ["Two findings"]
    assert (stages(run_id)["backup"].status, unfinalized(home.db, "pulse")) == ("completed", [])


def test_an_output_folder_that_cannot_be_listed_stops_no_stage(site, hook, scheduled, stages):
    nest = "for _ in range(25):\n    os.mkdir('n' * 200)\n    os.chdir('n' * 200)\n"
    run_id = scheduled(site.workflow([script("a", code=nest)], manifest={"notifications": {"urls": [hook.url]}}))
    assert {stage.status for stage in stages(run_id).values()} == {"completed"}
    assert f"{run_id}/execution/a" in hook.posts[0]["message"]
    listing = site.cli("call", "list_run_files", json.dumps({"run_id": run_id}), status=2)
    assert json.loads(listing.stdout)["error"]["code"] == "unreadable-folder"


def test_the_finalizer_never_calls_the_database_on_the_event_loop(site, home, scheduled, stages, hook, monkeypatch):
    home.secrets.set("CHAT", hook.url)
    flow = site.workflow([script("a")], manifest={"notifications": {"urls": "secret:CHAT"}})
    run_id, threads = scheduled(flow, finalized=False), set()

    def noting_the_thread(method):
        return lambda *args: threads.add(threading.current_thread()) or method(*args)

    for name in ("rows", "execute", "execute_many"):
        monkeypatch.setattr(home.db, name, noting_the_thread(getattr(home.db, name)))
    asyncio.run(finalize_pending(home))
    assert [stage.status for stage in stages(run_id).values()] == ["completed"] * 3
    assert threads
    assert threading.current_thread() not in threads
