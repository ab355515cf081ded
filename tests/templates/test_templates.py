import json

import jsonschema
import pytest

from support.site import output, save, visited
from turnout import templates
from turnout.errors import Refusal
from turnout.workflow.definition import FILE_MODELS


@pytest.mark.parametrize("name", templates.names())
def test_check_finds_nothing_and_each_file_fits_the_local_schema_that_it_names(site, template, name):
    folder = template(name)
    if name == "fix-test":
        site.api.call("set_secret", name="ANTHROPIC_API_KEY", value="a-made-up-key")
    assert site.api.check(folder).findings == []
    for file in (folder / each for each in FILE_MODELS if (folder / each).exists()):
        document = json.loads(file.read_text())
        jsonschema.validate(document, json.loads((file.parent / document["$schema"]).read_text()))


def test_the_starter_runs_with_no_model(site, template):
    run = site.api.run(template("starter"), variables={"NAME": "you"}, human_inputs={"approval": "publish"})
    assert visited(run) == ["draft", "approval", "publish"]
    assert output(run, "publish/greeting.md") == "Hello, you!\n"


def test_a_gitignore_that_is_there_is_added_to(site, template):
    save(site.flows / "starter/.gitignore", ".env\n/runs/")
    assert (template("starter") / ".gitignore").read_text() == ".env\n/runs/\n/db/db.sqlite*\n__pycache__/\n"


def test_an_unknown_template_is_refused_with_the_nearest_name(tmp_path):
    with pytest.raises(Refusal, match='Did you mean "repo-audit"'):
        templates.copy("repo_audit", tmp_path / "new")
    assert not (tmp_path / "new").exists()
