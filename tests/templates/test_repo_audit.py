import json
import os
import subprocess
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from support.model import call
from support.repos import AWS_KEY, GITHUB_TOKEN, commit, contents, fill, git
from support.site import COMMAND, output, visited

TODO = "# TODO: tidy\n"


@pytest.fixture
def target(tmp_path):
    return tmp_path / "target"


@pytest.fixture
def audit(site):
    def run_on(folder):
        run = site.api.call("run_demo", folder=str(folder))
        assert run.status == "completed", run.error
        return run

    return run_on


def found(run, *keys):
    findings = json.loads(output(run, "scan/findings.json"))["findings"]
    return sorted(tuple(each[key] for key in keys) if keys else each["path"] for each in findings)


def demo(folder, *words, **variables):
    options = {"cwd": folder, "env": os.environ | variables, "stdin": subprocess.DEVNULL}
    return subprocess.run([COMMAND, "demo", *words], capture_output=True, text=True, check=True, **options).stdout


def test_the_demo_shows_the_path_and_each_kind_of_finding_and_changes_nothing(target):
    files = {"a.py": TODO, "big.bin": bytes(6 * 2**20), "requirements.txt": "flask\n", "b.env": f"\nID={AWS_KEY}"}
    commit(target, files, days_ago=400)
    commit(target, {"a.py": f"# TODO: only just written\n{TODO}"})
    before = contents(target)
    shown = demo(target)
    assert contents(target) == before
    assert "Path: mode → scan → found → decide → report" in shown
    assert "- `a.py:2`: `TODO: tidy` (400 days old)" in shown
    assert "- `big.bin`: 6.0 MB" in shown
    assert "- `requirements.txt:1`: `flask` (no exact version)" in shown
    assert "- `b.env:2`: AWS access key" in shown
    assert "only just" not in shown


def test_nobody_is_asked_about_a_clean_folder(target):
    run = json.loads(demo(fill(target, {}), "--json"))
    assert [visit["step_id"] for visit in run["steps"]] == ["mode", "scan", "found", "report"]


@pytest.mark.parametrize(
    ("files", "clean", "headings"),
    [
        ({}, "No likely keys, unpinned dependencies, oversized files or old TODOs were found.", 0),
        ({"requirements.txt": "flask\n"}, "No likely keys, oversized files or old TODOs were found.", 1),
    ],
)
def test_the_report_says_in_one_line_what_was_clean(audit, target, files, clean, headings):
    report = output(audit(commit(target, {"a.py": "pass\n", **files})), "scan/findings.md")
    assert (report.splitlines()[2].endswith(clean), report.count("\n## ")) == (True, headings)


@pytest.mark.parametrize("is_repository", [False, True])
def test_the_demo_works_in_a_home_folder_that_holds_the_records(target, is_repository):
    if is_repository:
        commit(target, {"empty": ""})
    fill(target, {"a.py": TODO, ".local/b.py": TODO, ".local/share/c/c.py": TODO, ".local/share/records/d.py": TODO})
    run = json.loads(demo(target, "--json", HOME=str(target), TURNOUT_HOME=str(target / ".local/share/records")))
    findings = json.loads(Path(run["folder"], "execution/scan/findings.json").read_text())["findings"]
    assert sorted(each["path"] for each in findings) == [".local/b.py", ".local/share/c/c.py", "a.py"]
    assert not Path(run["folder"]).is_relative_to(target)


def test_the_demo_keeps_out_of_the_temporary_folder_when_it_audits_that(target, tmp_path):
    demo(fill(target, {}), TMPDIR=str(target), XDG_CACHE_HOME=str(tmp_path / "cache"))
    assert list(target.iterdir()) == []


def test_no_key_is_written_anywhere(site, audit, target):
    secrets = [AWS_KEY, GITHUB_TOKEN, "hunter2", "s3cr3t", "9f8e7d6c5b4a39281706f5e4"]
    todos = [f"drop {AWS_KEY}", f"{'a ' * 40}x{GITHUB_TOKEN}", "password = hunter2", f"rotate {secrets[-1]}"]
    files = {
        "a.py": "".join(f"# TODO: {text}\n" for text in todos),
        f"{AWS_KEY}.txt": f"{TODO}{GITHUB_TOKEN}",
        "requirements.txt": "git+https://me:s3cr3t@example.com/tool.git\n",
    }
    run = audit(fill(target, files))
    assert len(found(run)) == 8
    written = [file for folder in (Path(run.folder), site.home) for file in folder.rglob("*") if file.is_file()]
    assert [(file, each) for file in written for each in secrets if each[:12].encode() in file.read_bytes()] == []


def test_what_only_looks_like_a_finding_is_passed_over(audit, target):
    files = {
        "keys.py": f"'{AWS_KEY[:4]}IOSFODNN7EXAMPLE', 'task-{'a1' * 20}', '-----BEGIN RSA PRIVATE KEY-----'",
        "todo.py": "TODO = 1\nprint(TODO, 'a TODO list')\n# TODOS are kept elsewhere\n",
        "image.png": f"\0\n{TODO}",
        "node_modules/a/index.js": TODO,
        "env/pyvenv.cfg": TODO,
    }
    assert found(audit(fill(target, files))) == []


def test_loose_dependencies_are_found_unless_a_lock_file_pins_them(audit, target):
    pyproject = '[project]\ndependencies = ["loose>=1", "exact==1.0"]\n[tool.poetry.dependencies]\ncaret = "^1"\n'
    package = {"dependencies": {"range": "^1.0.0", "exact": "1.0.0", "local": "workspace:*"}}
    uses = ["actions/checkout@v4", "some/branch@main", f"some/commit@{'a1' * 20}", "./local"]
    files = {
        "requirements-dev.txt": "# tools\n-r base.txt\n-e .\na==1 \\\n  --hash=sha256:0\nb==1.*\nc; os_name == 'nt'\n",
        "open/pyproject.toml": pyproject,
        "open/package.json": package,
        "locked/uv.lock": "",
        "locked/yarn.lock": "",
        "locked/member/pyproject.toml": pyproject,
        "locked/member/package.json": package,
        "broken/package.json": "[",
        "Dockerfile": "FROM python:3.12 AS build\nFROM build\nFROM scratch\nFROM host:5000/app\nFROM node:latest\n",
        ".github/workflows/ci.yml": "".join(f"  - uses: {action}\n" for action in uses),
    }
    run = audit(fill(target, files))
    names = ["b", "c", "caret", "host:5000/app", "loose", "node:latest", "range", "some/branch@main"]
    assert found(run, "quote") == [(name,) for name in names]
    assert "`broken/package.json` is malformed" in output(run, "report/report.md")


@pytest.mark.parametrize("has_no_commits", [False, True], ids=["no repository", "no commits"])
def test_ignored_files_links_and_pipes_are_not_read(audit, target, has_no_commits):
    ignores = {".gitignore": "*.log\n/build/\n!\n", "sub/.gitignore": "!kept.log\n"}
    fill(target, ignores | dict.fromkeys(["a.log", "build/a", "sub/build/a", "sub/kept.log", "sub/b.log"], TODO))
    (target / "link").symlink_to("a.log")
    (target / "folder-link").symlink_to("build")
    os.mkfifo(target / "pipe")
    if has_no_commits:
        git(target, "init")
    assert found(audit(target), "path", "problem") == [("sub/build/a", "age unknown"), ("sub/kept.log", "age unknown")]


def test_names_and_quotes_stay_text_in_the_report(audit, target):
    names = ["<img src=x>", "`[a](b)`", "two\n# lines", "-L1", "\x1b[2J", os.fsdecode(b"\xff"), "*"]
    run = audit(commit(target, dict.fromkeys(names, "# TODO: `` <b>x</b> ![a](b) \x1b[2J\n"), days_ago=200))
    assert found(run, "problem") == [("200 days old",)] * len(names)
    html = MarkdownIt().render(output(run, "report/report.md"))
    assert [markup for markup in ("<img", "<b>", "<a", "<em", "\x1b") if markup in html] == []
    assert html.count("<h1>") == 1


@pytest.mark.parametrize("place", ["subfolder", "worktree", "submodule"])
def test_history_is_found_outside_the_folder(audit, target, tmp_path, place):
    commit(target, {".gitignore": "*.log\n", "sub/a.py": TODO}, days_ago=200)
    checkout = target if place == "subfolder" else tmp_path / "other/checkout"
    if place == "worktree":
        git(target, "worktree", "add", checkout)
    if place == "submodule":
        git(commit(checkout.parent, {"empty": ""}), "submodule", "add", target, "checkout")
        assert found(audit(checkout.parent)) == []
    assert found(audit(fill(checkout / "sub", {"a.log": TODO})), "path", "problem") == [("a.py", "200 days old")]


def test_without_git_a_repository_is_read_as_a_folder_and_the_report_says_so(target):
    shown = demo(commit(target, {"a.py": TODO}), PATH="/nonexistent")
    assert "(age unknown)" in shown
    assert "Git could not read the repository" in shown


def test_a_person_decides_on_the_remediation_list(site, template, target):
    variables = {"TARGET": str(commit(target, {"a.py": TODO}, days_ago=9)), "OLD_TODO_DAYS": "7", "MAX_FILE_MB": "0"}
    [question] = site.api.run(template("repo-audit"), route_selections={"mode": "audit"}, variables=variables).questions
    assert "Do or delete 1 TODO in `a.py`" in question.context["remediation.md"]
    assert "Remove `a.py`" in question.context["remediation.md"]
    report = output(site.api.answer(question.id, "omit", note="<Next> week"), "report/report.md")
    assert "Remediation" not in report
    assert report.endswith("## Note\n\n    <Next> week\n")


def test_a_run_with_no_target_says_how_to_give_one(site, template):
    run = site.api.run(template("repo-audit"), route_selections={"mode": "audit"})
    assert '--var TARGET="$PWD"' in run.error.message


@pytest.mark.parametrize(("since", "commits"), [({}, 2), ({"SINCE": "HEAD~1"}, 1)])
def test_an_agent_writes_release_notes_from_the_commits_since_a_release(site, template, model, target, since, commits):
    git(commit(target, {"a": "1"}, "Begin"), "tag", "v1")
    commit(target, {"a": "2"}, "Add export")
    git(commit(target, {"a": "3"}, "Fix export"), "tag", "v2")
    model.says(
        call("read_file", path="../read-log/commits.txt"), call("write_file", path="release-notes.md", content="!")
    )
    variables = {"TARGET": str(target), **since}
    run = site.api.run(template("repo-audit"), route_selections={"mode": "release-notes"}, variables=variables)
    assert (run.status, visited(run)) == ("completed", ["mode", "read-log", "write-notes"])
    log = model.requests[-1].results[0]
    assert (log.count("export"), "Begin" in log) == (commits, False)
