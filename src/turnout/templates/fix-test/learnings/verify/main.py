"""Makes the diff, and tests the original with only that applied. So the reviewer sees all that made the tests pass."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

original, fixed = sys.argv[1:]
scratch, diff = Path(os.environ["TMPDIR"]), Path("fix.diff").resolve()


def git(folder, *words):
    """Git in a repository of this script's own, so that nothing which the agent wrote can configure it."""
    return subprocess.check_output(["git", f"--git-dir={scratch / 'git'}", f"--work-tree={folder}", *words], cwd=folder)


git(original, "init", "--quiet")
(scratch / "git/info").mkdir(exist_ok=True)
(scratch / "git/info/exclude").write_text("__pycache__/\n.pytest_cache/\nnode_modules/\n.venv/\n")
(scratch / "git/info/attributes").write_text("* -text -ident !diff\n")  # no line ending is changed, and no text hidden
git(original, "add", "--all")
before = git(original, "write-tree").decode().strip()
git(original, "read-tree", before)  # which forgets sizes and times, so that every file is compared by content
git(fixed, "add", "--all")
diff.write_bytes(git(fixed, "diff", "--cached", "--binary", before))
if not diff.stat().st_size:
    sys.exit("The coding agent changed nothing.")

trial = shutil.copytree(original, scratch / "trial", symlinks=True)
git(trial, "apply", "--whitespace=nowarn", diff)
with open("tests.txt", "wb") as log:
    status = subprocess.call(os.environ["VAR_TEST_COMMAND"], shell=True, cwd=trial, stdout=log, stderr=log)
if status:
    sys.exit(f"{Path('tests.txt').read_text(errors='replace')[-2000:]}\nThe tests still fail with {diff}.")
