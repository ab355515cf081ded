"""Follows a page of the manual as a reader would: saves its files, types its commands and compares what they print."""

import os
import re
import subprocess
from pathlib import Path

from support.site import COMMAND, save

DOCS = Path(__file__).parents[2] / "docs"
BLOCK = re.compile(r"(?:`(?P<path>[^`\s]+)`:\n\n)?```(?P<kind>\w+)\n(?P<text>.*?)```", re.DOTALL)


def section(page, heading=None):
    """The text of a page, or of the part under one of its `##` headings."""
    text = (DOCS / page).read_text()
    return text.split(f"\n## {heading}\n")[1].split("\n## ")[0] if heading else text


def follow(site, text):
    """Work through the code blocks of `text` in the site's workflows folder, and return what the last commands printed.

    An `sh` block is run, and must exit with 0 or as its comment "# exits with N" says. Any other block that comes
    straight after "`some/path`:" is saved there. Each line of any other `text` block must have been printed by the
    commands above it. QUESTION_ID and RUN_ID stand for an open question and the latest run.
    """
    printed = ""
    for block in BLOCK.finditer(text):
        if block["kind"] == "sh":
            printed = _run(site, block["text"])
        elif block["path"]:
            save(site.flows / block["path"], block["text"])
        elif block["kind"] == "text":
            assert [line for line in block["text"].splitlines() if line not in printed] == [], printed
    return printed


def _run(site, commands):
    for question in site.api.questions().questions:
        commands = commands.replace("QUESTION_ID", question.id)
    for run in site.api.runs(limit=1).runs:
        commands = commands.replace("RUN_ID", run.run_id)
    environment = os.environ | {"PATH": f"{Path(COMMAND).parent}:{os.environ['PATH']}", "TMPDIR": str(site.root)}
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(["bash", "-ec", commands], cwd=site.flows, env=environment, text=True, **streams)
    stated = re.search(r"# exits with (\d)", commands)
    assert done.returncode == (int(stated[1]) if stated else 0), done.stdout
    return done.stdout
