"""Applies the approved diff to the project's files, wholly or not at all. It commits nothing."""

import os
import subprocess
import sys
from pathlib import Path

project = Path(os.environ["DB_PATH"]).parents[1] / os.environ["VAR_REPOSITORY"]
# In a subfolder of a repository, git would take the diff's paths from the top, and silently skip them.
outside_git = os.environ | {"GIT_DIR": os.devnull}
if subprocess.call(["git", "apply", "--whitespace=nowarn", sys.argv[1]], cwd=project, env=outside_git):
    sys.exit(f"The diff no longer fits {project}, so nothing was changed. Run the workflow again.")
print(f"Applied the diff to {project}.")
