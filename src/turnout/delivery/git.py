"""A branch of a git repository, as a folder to read and write."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path

from turnout.error_codes import ErrorCode
from turnout.errors import Failure
from turnout.store.home import Home
from turnout.store.locks import exclusive

AUTHOR = "Turnout"
MAX_COMMITS = 100
TIMEOUT_SECONDS = 600

# Files go in and come out byte for byte, whatever the user's settings or a published .gitattributes say.
_SETTINGS = ("core.symlinks=false", "core.hooksPath=/dev/null", "commit.gpgSign=false", "gc.autoDetach=false")
_ATTRIBUTES = "* -text -filter -ident -working-tree-encoding\n"
_IDENTITY = {"NAME": AUTHOR, "EMAIL": "turnout@localhost"}


@contextmanager
def checkout(home: Home, remote: str, branch: str, *, push: bool) -> Iterator[Path]:
    """Check out a remote branch, and with `push` commit and push it afterwards. The clone is kept for next time."""
    tree = home.path / "git" / sha256(f"{remote}#{branch}".encode()).hexdigest()[:16]
    tree.mkdir(parents=True, exist_ok=True)
    ref = f"refs/heads/{branch}"
    with exclusive(tree.with_suffix(".lock")):
        tip = _update(tree, remote, ref)
        yield tree
        if push:
            _push(tree, remote, ref, tip)


def _update(tree: Path, remote: str, ref: str) -> str:
    """Fetch and check out the branch. Returns its commit, or "" if there is no such branch yet."""
    (tree / ".git/index.lock").unlink(missing_ok=True)  # left by a crash, since we hold the lock
    _git(tree, "init", "--quiet")
    (tree / ".git/info").mkdir(exist_ok=True)
    (tree / ".git/info/attributes").write_text(_ATTRIBUTES)
    tip = ""
    if _git(tree, "ls-remote", "--", remote, ref):
        _git(tree, "fetch", "--quiet", "--no-write-fetch-head", "--", remote, f"+{ref}:refs/remote")
        tip = _git(tree, "rev-parse", "refs/remote")
    _git(tree, "read-tree", *(["--reset", "-u", tip] if tip else ["--empty"]))
    _git(tree, "clean", "-ffdxq")
    return tip


def _push(tree: Path, remote: str, ref: str, tip: str) -> None:
    _git(tree, "add", "--all", "--force")
    content = _git(tree, "write-tree")
    if tip and content == _git(tree, "rev-parse", f"{tip}^{{tree}}"):
        return
    # If all commits are Turnout's, drop the history now and then, or git would keep every deleted backup.
    authors = _git(tree, "log", "--format=%an", tip).splitlines() if tip else []
    afresh = not tip or (len(authors) >= MAX_COMMITS and set(authors) == {AUTHOR})
    commit = _git(tree, "commit-tree", "-m", "Update from Turnout", *([] if afresh else ["-p", tip]), content)
    _git(tree, "push", "--quiet", f"--force-with-lease={ref}:{tip}", "--", remote, f"{commit}:{ref}")
    _git(tree, "update-ref", "refs/remote", commit)


def _git(tree: Path, *arguments: str) -> str:
    identity = {f"GIT_{who}_{what}": value for who in ("AUTHOR", "COMMITTER") for what, value in _IDENTITY.items()}
    location = {"GIT_DIR": f"{tree}/.git", "GIT_WORK_TREE": str(tree), "GIT_INDEX_FILE": f"{tree}/.git/index"}
    try:
        done = subprocess.run(
            ["git", *(word for setting in _SETTINGS for word in ("-c", setting)), *arguments],
            cwd=tree,
            env=os.environ | identity | location | {"GIT_TERMINAL_PROMPT": "0"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=TIMEOUT_SECONDS,
            start_new_session=True,  # with no terminal, ssh cannot stop to ask for a password
        )
    except subprocess.TimeoutExpired:
        raise Failure(ErrorCode.GIT, f"git {arguments[0]} took more than {TIMEOUT_SECONDS} seconds.") from None
    if done.returncode:
        raise Failure(ErrorCode.GIT, f"git {arguments[0]} failed: {' '.join(done.stderr.split())}")
    return done.stdout.strip()
