"""What Turnout says about the mistakes that people make in their first workflow."""

import pytest

from support.batches import for_each
from support.plans import ask, calling
from support.site import script


def messages(site, steps, **options):
    return "\n".join(finding.message for finding in site.api.check(site.workflow(steps, **options)).findings)


def test_several_wrong_values_are_reported_at_once(site):
    shown = messages(site, [script(name, retry=3) for name in "abcde"])
    assert [f'(in "{name}")' in shown for name in "abcde"] == [True, True, True, False, False]
    assert "2 more" in shown


@pytest.mark.parametrize(
    ("key", "remedy"),
    [
        ("on_failure", 'Did you mean "on_failure_step_id"?'),
        ("retries", 'Did you mean "retry"?'),
        ("next", 'Did you mean "next_step_id"?'),
        ("owner", "Correct or remove it."),
    ],
)
def test_a_guessed_key_is_answered_with_the_real_one(site, key, remedy):
    assert messages(site, [script("a") | {key: "end"}]).endswith(remedy)


def test_outputs_with_commas_between_them_are_to_be_a_list(site):
    steps = [script("a", context_output="x.md, y.md"), script("b", context_dependencies="y.md")]
    assert 'a list, ["x.md", "y.md"]' in messages(site, steps)


def test_a_call_to_the_folder_next_door_is_given_its_path(site):
    site.workflow([script("post")], "announce")
    assert 'Did you mean "../announce"?' in messages(site, [calling("tell", "announce")])
    steps = [script("a", context_output="x.md"), calling("tell", "../announce", context_dependencies="x.md")]
    assert messages(site, steps).endswith("or remove the dependency.")


@pytest.mark.parametrize(
    ("code", "explained"), [("open(sys.argv[1])", True), ("Path(sys.argv[1]).read_text()", True), ("open('x')", False)]
)
def test_a_script_that_opens_an_absent_dependency_is_told_which(site, code, explained):
    run = site.api.run(site.workflow([script("a", code=code, context_dependencies="payload.json")]))
    assert ("--file payload.json=PATH" in run.error.message) == explained


def test_a_waiting_batch_says_how_its_items_stand(site):
    flow = site.workflow([for_each([ask("ok")])], files={"items.json": ["a", "b"]})
    first = site.api.run(flow).questions[0]
    assert "each: 1 completed, 1 waiting" in site.cli("answer", first.id, "1", status=3).stdout
