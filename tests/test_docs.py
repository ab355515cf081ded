"""The manual agrees with the code and with itself."""

import json
import re
import runpy
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from turnout.cli.app import app

ROOT = Path(__file__).parents[1]
PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/**/*.md")])


def each_page(test):
    return pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))(test)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_reference_is_current():
    for name, text in runpy.run_path(ROOT / "docs/reference/generate.py")["pages"]().items():
        assert (ROOT / "docs/reference" / name).read_text() == text, "Run: make reference"


def test_help_cuts_off_no_commands_summary_in_80_columns():
    groups = [[name] for name, command in typer.main.get_command(app).commands.items() if hasattr(command, "commands")]
    for words in [[], *groups]:
        listed = CliRunner().invoke(app, [*words, "--help"], terminal_width=78).output.split("Commands:")[1]
        assert [line for line in listed.splitlines() if line.endswith("...")] == []


def test_the_readme_lists_every_page():
    listed = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in listed] == []


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@each_page
def test_commands_and_their_options_exist(page):
    root = typer.main.get_command(app)
    for line in re.findall(r"(?:^|`|\$\()turnout ([a-z][^`#|\n]*)", page.read_text(), re.MULTILINE):
        command, words = root, line.split()
        while words and hasattr(command, "commands") and re.fullmatch("[a-z-]+", words[0].rstrip("\\")):
            command = command.commands[words.pop(0).rstrip("\\")]
        known = {"--help", *(option for parameter in command.params for option in parameter.opts)}
        assert set(re.findall(r"(?<![\w-])--[a-z-]+", " ".join(words))) <= known, line


@each_page
def test_json_examples_are_json(page):
    for block in re.findall(r"```json\n(.*?)```", page.read_text(), re.DOTALL):
        assert json.loads(block if block.lstrip()[0] in "{[" else f"{{{block}}}")


def test_each_guarantee_names_tests_that_exist():
    page = (ROOT / "docs/guarantees.md").read_text()
    numbered = re.findall(r"^(\d+)\. (.*(?:\n +.*)*)", page, re.MULTILINE)
    assert [int(number) for number, _ in numbered] == list(range(1, max(len(numbered), 1) + 1))
    for number, text in numbered:
        named = re.findall(r"`(tests/\S+)::(\w+)`", text)
        assert named, f"{number} names no test"
        for path, name in named:
            assert f"def {name}(" in (ROOT / path).read_text(), name
