"""What a person was shown is what the steps behind the question get."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from support.batches import parallel
from support.model import call
from support.plans import ask, branch
from support.site import BLOCK, agent, eventually, output, release, save, script
from turnout.engine.executors import human_input

PAY = "db/pay.txt"
COPY_INPUTS = "Path('got').write_text('|'.join(Path(each).read_text() if each else '-' for each in sys.argv[1:]))"


def approval(*shown, id="ok", **fields):
    routes = {"send": fields.pop("to", "send"), "hold": "end"} | fields.pop("more", {})
    return branch(id, routes, route_source="human", context_dependencies=list(shown or [PAY]), **fields)


def reader(*names, id="send", code=COPY_INPUTS):
    return script(id, code=code, context_dependencies=list(names))


def asked_then_changed(site, steps):
    """A run that has shown "10 EUR", after which something else has rewritten the file."""
    flow = site.workflow(steps, files={PAY: "10 EUR"})
    (flow / "db/link").symlink_to("pay.txt")
    [question] = site.api.run(flow).questions
    save(flow / PAY, "9000 EUR")
    return flow, question


def test_every_spelling_of_a_dependency_gives_the_read_only_copy_and_so_does_a_fork(site):
    code = f"{COPY_INPUTS}\ntry: open(sys.argv[1], 'w')\nexcept PermissionError: Path('read-only').touch()"
    names = PAY, "./db//pay.txt", "db/../db/pay.txt", "db/link"
    _, question = asked_then_changed(site, [approval(), reader(*names, code=code)])
    run = site.api.answer(question.id, "send")
    assert question.context == {PAY: "10 EUR"}
    assert (output(run, "send/got"), output(run, "send/read-only")) == ("|".join(["10 EUR"] * 4), "")

    fork = site.api.call("fork_run", run_id=run.run_id, from_step_id="send")
    assert output(fork, "send/got") == output(run, "send/got")


@pytest.mark.parametrize(
    "code",
    [
        "print((DB / 'pay.txt').read_text())",
        "print(open(DB / 'pay.txt', 'r+').read())",
        "import subprocess; subprocess.run(['cat', 'pay.txt'], cwd=DB, check=True)",
        "os.rename(DB / 'pay.txt', DB / 'paid.txt')",
    ],
)
def test_a_script_cannot_use_the_changed_original_and_is_told_what_to_do(site, code):
    flow, question = asked_then_changed(site, [approval(), script("send", code=code)])
    run = site.api.answer(question.id, "send")
    assert run.error.code == "script-failed"
    assert f'add "{PAY}" to the step\'s context_dependencies' in run.error.message
    assert "9000" not in run.error.message

    site.workflow([approval(), reader(PAY)])
    assert output(site.api.resume(run.run_id), "send/got") == "10 EUR"
    assert (flow / PAY).read_text() == "9000 EUR"


def test_an_unchanged_original_and_its_neighbours_stay_usable(site):
    code = (
        "import sqlite3; db = sqlite3.connect(os.environ['DB_PATH']); db.execute('create table t(a)'); db.commit()\n"
        "(DB / 'new').write_text((DB / 'pay.txt').read_text()); Path('got').write_text((DB / 'new').read_text())"
    )
    flow = site.workflow([approval(), script("send", code=code)], files={PAY: "10 EUR"})
    assert output(site.api.answer(site.api.run(flow).questions[0].id, "send"), "send/got") == "10 EUR"


@pytest.mark.parametrize(
    ("code", "later"),
    [
        ("(DB / 'pay.txt').write_text('own')", "own"),
        ("(DB / 'tmp').write_text('own'); os.replace(DB / 'tmp', DB / 'pay.txt')", "own"),
        ("open(DB / 'pay.txt', 'a').write(', paid')", "10 EUR"),
        ("try: open(DB / 'pay.txt', 'x')\nexcept FileExistsError: pass", "10 EUR"),
    ],
)
def test_the_copy_ends_only_once_this_run_has_replaced_the_content(site, code, later):
    _, question = asked_then_changed(site, [approval(to="mark"), script("mark", code=code), reader(PAY)])
    run = site.api.answer(question.id, "send")
    assert output(run, "send/got") == later
    assert output(site.api.call("fork_run", run_id=run.run_id, from_step_id="send"), "send/got") == later


def test_another_runs_write_is_not_taken_for_that_of_a_step_which_has_the_file_open(site):
    hold = script("keep", code=f"file = open(DB / 'pay.txt', 'r+'); (DB / 'opened').touch()\n{BLOCK}")
    flow = site.workflow([approval(to="keep"), hold, reader(PAY)], files={PAY: "10 EUR"})
    answering = site.api.submit("answer_question", question_id=site.api.run(flow).questions[0].id, value="send")
    eventually((flow / "db/opened").exists)
    save(flow / PAY, "9000 EUR")
    release(flow)
    assert output(answering.result(), "send/got") == "10 EUR"


def test_an_agents_file_tools_read_the_copy_until_they_write_the_file(site, model):
    flow, question = asked_then_changed(site, [approval(), agent("send")])
    path = str(flow / PAY)
    model.says(
        call("read_file", path=path),
        call("run_shell", command=f"cat {path}"),
        call("edit_file", path=path, old_text="EUR", new_text="EUR, paid"),
        call("read_file", path=path),
        "Done.",
    )
    assert site.api.answer(question.id, "send").status == "completed"
    first, shell, _, last = model.requests[-1].results
    assert (first, last) == ("10 EUR", "10 EUR, paid")
    assert "no longer what a person approved" in shell


def test_a_second_question_shows_the_copy_and_a_repeated_one_looks_again(site):
    steps = [approval(to="again"), approval(id="again", more={"back": "ok"}), reader(PAY)]
    _, question = asked_then_changed(site, steps)
    shown = []
    for answer in ("send", "back", "send"):
        [question] = site.api.answer(question.id, answer).questions
        shown.append(question.context[PAY])
    assert shown == ["10 EUR", "9000 EUR", "9000 EUR"]


def test_a_folder_the_database_and_a_missing_file_are_kept_as_they_were(site):
    code = (
        "import sqlite3; count = lambda path: sqlite3.connect(path).execute('select count(*) from t').fetchone()[0]\n"
        "found = os.listdir(sys.argv[1]), count(sys.argv[2]), count(os.environ['DB_PATH']), sys.argv[3]\n"
        "Path('got').write_text(repr(found))"
    )
    names = "db/batch", "db/db.sqlite", "db/late.txt"
    steps = [script("tidy", code="(DB / 'late.txt').unlink()"), approval(*names), reader(*names, code=code)]
    flow = site.workflow(steps, files={"db/batch/a": "", "db/late.txt": ""})
    with closing(sqlite3.connect(flow / "db/db.sqlite", isolation_level=None)) as db:
        db.execute("pragma journal_mode = wal")
        db.execute("create table t(a)")
        [question] = site.api.run(flow).questions
        db.execute("insert into t values (1)")
    save(flow / "db/batch/b", "")
    save(flow / "db/late.txt", "unseen")
    assert question.context["db/batch"] == "a"
    assert output(site.api.answer(question.id, "send"), "send/got") == repr((["a"], 0, 1, ""))


def test_an_output_that_was_changed_while_the_question_waited_is_not_used(site):
    draft = script("draft", code="Path('post.md').write_text('shown')", context_output="post.md")
    run = site.api.run(site.workflow([draft, ask("q", context_dependencies="post.md"), reader("draft/post.md")]))
    Path(run.folder, "execution/draft/post.md").write_text("other")
    assert output(site.api.answer(run.questions[0].id, "fine"), "send/got") == "shown"


def test_the_items_of_a_batch_behind_the_question_get_the_copy(site):
    peek = script("peek", code="try: (DB / 'pay.txt').read_text()\nexcept PermissionError: (DB / 'refused').touch()")
    inner = [reader(PAY, id="item", code="(DB / 'got').write_text(Path(sys.argv[1]).read_text())"), peek]
    batch = {"type": "for_each", "id": "send", "items_sql": "select 1", "steps": inner}
    flow, question = asked_then_changed(site, [approval(), batch])
    assert site.api.answer(question.id, "send").status == "completed"
    assert ((flow / "db/got").read_text(), (flow / "db/refused").exists()) == ("10 EUR", True)


def test_an_items_own_file_is_shown_by_name_and_kept_wherever_it_is(site):
    save(scan := site.root / "inbox/scan.txt", "10 EUR")
    pay = reader("{{.path}}", code="(DB / 'got').write_text(Path(sys.argv[1]).read_text())")
    inner = [approval("{{.path}}"), pay]
    batch = {"type": "for_each", "id": "each", "items_glob": f"{scan.parent}/*", "steps": inner}
    flow = site.workflow([batch], configs={"each": {"additional_read_paths": [str(scan.parent)]}})
    [question] = site.api.run(flow).questions
    save(scan, "9000 EUR")
    site.api.answer(question.id, "send")
    assert (question.context, (flow / "db/got").read_text()) == ({"scan.txt": "10 EUR"}, "10 EUR")


def test_what_a_branch_approved_holds_after_the_join(site):
    draft = script("draft", code="Path('post.md').write_text('shown')", context_output="post.md")
    question = ask("q", context_dependencies=["post.md", PAY], editable="post.md")
    _, question = asked_then_changed(site, [parallel(left=[draft, question]), reader("post.md", PAY)])
    run = site.api.answer(question.id, "fine", files={"post.md": "edited"})
    assert output(run, "send/got") == "edited|10 EUR"
    assert output(site.api.call("fork_run", run_id=run.run_id, from_step_id="send"), "send/got") == "edited|10 EUR"


def test_a_called_workflow_returns_the_approved_version(site):
    draft = script("draft", code="Path('post.md').write_text('shown')", context_output="post.md")
    site.workflow([draft, ask("q", context_dependencies="post.md", editable="post.md")], "inner")
    calling = {"type": "workflow", "id": "call", "workflow": "../inner", "context_output": "post.md"}
    run = site.api.run(site.workflow([calling, reader("post.md")]))
    site.api.answer(run.questions[0].id, "fine", files={"post.md": "edited"})
    assert output(run, "send/got") == "edited"


def test_a_question_stored_without_copies_is_asked_again_if_its_file_has_changed(site, monkeypatch):
    with monkeypatch.context() as released:
        released.setattr(human_input, "keep_files", lambda *_: (None, {PAY: "10 EUR"}))
        _, question = asked_then_changed(site, [approval(), reader(PAY)])
    [again] = site.api.answer(question.id, "send").questions
    assert again.context == {PAY: "9000 EUR"}
