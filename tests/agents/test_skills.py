"""Skills, and what else an agent step is told before its first turn."""

import re

import pytest

from support.model import call
from support.plans import ask, work, workflow_of
from support.site import agent, output, save, script
from turnout.workflow.checks import check

SKILL = "---\nname: tone\ndescription: >\n  How we write\n  to customers.\n---\nBe brief.\n"
PATH = "skills/tone/SKILL.md"


def findings(content, name="tone"):
    workflow = workflow_of([work("say")], configs={"say": {"selected_skills": [name]}}, files={PATH: content})
    return [(found.code, found.message) for found in check(workflow, secrets=())]


def test_an_agent_reads_and_runs_a_selected_skill_as_it_was_when_the_run_began(site, model):
    files = {PATH: SKILL, "skills/tone/scripts/sign": "#!/bin/sh\necho Regards\n", "skills/other/SKILL.md": SKILL}
    configs = {"say": {"selected_skills": ["tone"]}}
    folder = site.workflow([ask("ready"), agent("say")], configs=configs, files=files)
    waiting = site.api.run(folder)
    save(folder / PATH, SKILL.replace("brief", "wordy").replace("customers", "rivals"))

    def reply(request):
        skill = re.search(r"- tone \((\S+)/SKILL.md\)", request.system)[1]
        calls = [
            call("read_file", path=f"{skill}/SKILL.md"),
            call("run_shell", command=f"{skill}/scripts/sign"),
            call("write_file", path=f"{skill}/SKILL.md", content=""),
            call("read_file", path=str(folder / "skills/other/SKILL.md")),
        ]
        return "Done." if request.turn else calls

    model.reply = reply
    assert site.api.answer(waiting.questions[0].id, "go").status == "completed"

    first, last = model.requests
    assert "How we write to customers." in first.system
    assert "Be brief." not in first.text
    read, ran, changed, other = last.results
    assert (read, "Regards" in ran, "may not write" in changed, "may not read" in other) == (SKILL, True, True, True)


def test_a_typed_step_gets_the_one_tool_that_it_needs_for_its_skills(site, model):
    step = agent("say", context_output="answer.json", output_schema={"type": "object"})
    model.says("{}")
    site.api.run(site.workflow([step], configs={"say": {"selected_skills": ["tone"]}}, files={PATH: SKILL}))
    assert model.requests[0].tools == {"read_file"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_skill_may_be_saved_as_windows_editors_save_it(encoding):
    assert findings(SKILL.replace("\n", "\r\n").encode(encoding)) == []


@pytest.mark.parametrize(
    ("content", "name", "code", "words"),
    [
        (SKILL.encode(), "tones", "unknown-skill", '"tone"'),
        (b"# Tone\n", "tone", "invalid-skill", "no front matter"),
        (b"---\nname: tone\n---\n", "tone", "invalid-skill", 'no "description"'),
        (b"---\nname: tone\ndescription: Use for: mail\n---\n", "tone", "invalid-skill", "line 3"),
        ("---\ndescription: café\n---\n".encode("cp1252"), "tone", "invalid-skill", "not UTF-8"),
    ],
)
def test_check_says_what_is_wrong_with_a_skill(content, name, code, words):
    [(found, message)] = findings(content, name)
    assert (found, words in message, f"skills/{name}/SKILL.md" in message) == (code, True, True)


def test_small_text_inputs_come_with_the_first_message_and_the_rest_by_relative_path(site, model):
    names = ["small.txt", "large.txt", "binary.bin"]
    code = "Path('small.txt').write_text('tiny'); Path('large.txt').write_text('vast' * 3000)\n"
    steps = [
        script("make", code=code + "Path('binary.bin').write_bytes(bytes(range(9)))", context_output=names),
        agent("use", context_dependencies=names),
    ]
    model.says(call("read_file", path="../make/large.txt"))
    run = site.api.run(site.workflow(steps))

    first, last = model.requests
    assert re.findall(r"<file name=(\S+)>\n(.*)\n", first.last) == [("small.txt", "tiny")]
    assert first.last.endswith("Do it.")
    assert "- large.txt: ../make/large.txt\n" in first.system
    assert first.system.count(run.run_id) == 1
    assert last.results == [output(run, "make/large.txt")]


def test_an_input_is_left_to_be_read_if_a_gate_requires_that(site, model):
    step = agent("use", context_dependencies=["note.txt"], validation_schema={"tool_calls": [{"tool": "read_file"}]})
    model.says(call("read_file", path="../../../../note.txt"))
    assert site.api.run(site.workflow([step], files={"note.txt": "tiny"})).status == "completed"
    assert (model.requests[-1].prompts, model.requests[-1].results) == (["Do it."], ["tiny"])
