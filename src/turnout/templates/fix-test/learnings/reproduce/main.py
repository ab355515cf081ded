"""Copies the project, without what its .gitignore files leave out, and runs its tests on a second copy."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

COMMAND_NOT_FOUND = 127

workflow, scratch = Path(os.environ["DB_PATH"]).parents[1], Path(os.environ["TMPDIR"])
project = workflow / os.environ["VAR_REPOSITORY"]
if not project.is_dir():
    sys.exit(f"{project} is not a folder. Set REPOSITORY in variables/variables.json.")

# With an empty repository of its own, git lists the files whether or not the project has one.
git = ["git", f"--git-dir={scratch / 'git'}", f"--work-tree={project}"]
subprocess.run([*git, "init", "--quiet"], check=True)
listed = subprocess.check_output([*git, "ls-files", "-z", "--others", "--exclude-standard"], cwd=project)
Path("original").mkdir()
for name in map(os.fsdecode, listed.split(b"\0")[:-1]):
    if not name.endswith("/"):  # a submodule
        Path("original", name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(project / name, Path("original", name), follow_symlinks=False)

trial = shutil.copytree("original", scratch / "trial", symlinks=True)
with open("failure.txt", "wb") as log:
    status = subprocess.call(os.environ["VAR_TEST_COMMAND"], shell=True, cwd=trial, stdout=log, stderr=log)
if status == COMMAND_NOT_FOUND:
    sys.exit(f"{Path('failure.txt').read_text(errors='replace')}Set TEST_COMMAND in variables/variables.json.")
Path("route_selection.json").write_text(json.dumps({"select_route": "failing" if status else "passing"}))
print("The tests fail." if status else "The tests pass, so there is nothing to fix.")
