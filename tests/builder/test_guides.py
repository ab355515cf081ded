import json
import re
from itertools import chain
from pathlib import Path

import pytest

from support.editing import Editor, batch
from support.model import call
from turnout import guides
from turnout.operations.registry import all_operations

WRITTEN = {
    "summary.md": "Desks sell.",
    "post.md": "A post.",
    "findings.md": "Prices rose.",
    "tip.md": "Sleep.",
    "tasks.json": json.dumps({"count": 1, "tasks": [{"title": "Rest", "priority": "high"}]}),
}
ANSWERS = {"human-decisions": {"topic": "Sleep", "approve": "publish"}}
EXPECTED_WARNINGS = {"human-decisions": ["input-on-some-paths"] * 2}
NOT_IN_A_SCHEMA = {"select_route"}


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def do_as_told(request):
    if "choose its route" in request.last:
        return json.dumps({"summary": "An empty export.", "select_route": "bug"})
    names = [name for name in WRITTEN if re.search(rf"([Ww]rite|in) {name}", request.prompts[0])]
    return call("write_file", path=names[0], content=WRITTEN[names[0]]) if names and not request.turn else "Done."


@pytest.mark.parametrize("topic", guides.topics())
def test_an_agent_can_build_the_example_and_it_runs(site, model, topic):
    model.reply = do_as_told
    agent = Editor(site, site.flows / "flow", person=False)
    text = agent.read_guide(topic=topic).text
    [edits] = map(json.loads, blocks(text, "json"))
    edits += [batch("write_step_script", step_id=code.split()[1], code=code) for code in blocks(text, "python")]
    agent.create_workflow()
    assert [finding.code for finding in agent.apply_edits(edits=edits).findings] == EXPECTED_WARNINGS.get(topic, [])
    run = site.api.run(agent.folder, human_inputs=ANSWERS.get(topic))
    assert run.status == "completed", run.error
    assert [score.status for score in run.evaluation] == ["scored", "skipped"] * (topic == "evaluation")


def test_every_name_is_an_operation_or_in_the_schema_of_one(site):
    described = json.dumps([vars(site.api.call("describe_operation", name=name)) for name in all_operations()])
    known = {*all_operations(), *re.findall(r'"(\w+)"', described), *NOT_IN_A_SCHEMA}
    named = chain.from_iterable(re.findall(r"`([a-z]+_[a-z_]+)`", guides.text(topic)) for topic in guides.topics())
    assert set(named) - known == set()


def test_the_overview_and_the_docs_lead_to_every_guide():
    def linked(text):
        return set(re.findall(r"([\w-]+)\.md\)", text))

    assert linked(guides.text(guides.FIRST)) == set(guides.topics()) - {guides.FIRST}
    assert linked("".join(map(guides.text, guides.topics()))) <= set(guides.topics())
    assert linked((Path(__file__).parents[2] / "docs/builder.md").read_text()) >= set(guides.topics())
