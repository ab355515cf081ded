import json

import pytest

from support.site import script

VARIABLES = {
    "variables": [{"name": "REGION"}, {"name": "LIMIT", "value": "10"}, {"name": "PROBLEM", "value": "none"}],
    "groups": [{"name": name, "values": {"REGION": name.upper()}} for name in ("eu", "us")],
}
MAY_FAIL = script("work", code='if (problem := os.environ["VAR_PROBLEM"]) != "none": sys.exit(problem)')


def test_runs_are_filtered_by_status_group_time_and_text(site):
    flow = site.workflow([MAY_FAIL], files={"variables/variables.json": VARIABLES})
    requests = [("eu", "50% Full"), ("us", "500 from the API"), ("eu", "none")]
    runs = [site.api.run(flow, group_name=group, variables={"PROBLEM": problem}) for group, problem in requests]
    full, api, fine = (run.run_id for run in runs)
    site.api.call("dismiss_failure", run_id=full)

    def found(**filters):
        return [run.run_id for run in site.api.runs(flow, **filters).runs]

    assert (found(status="failed"), found(status="unresolved")) == ([api, full], [api])
    assert (found(group_name="eu"), found(group_name="eu", status="completed")) == ([fine, full], [fine])
    assert (found(text="50% full"), found(text="50%"), found(text=fine[-8:])) == ([full], [full], [fine])
    assert found(since=runs[0].updated_at, before=runs[2].created_at) == [api]
    assert [run["run_id"] for run in site.json("runs", "--status", "failed", "--search", "api")["runs"]] == [api]


def test_details_give_a_runs_variables_and_link_it_to_its_forks(site):
    flow = site.workflow([MAY_FAIL], files={"variables/variables.json": VARIABLES})
    source = site.api.run(flow, group_name="us", variables={"LIMIT": "20"}).run_id
    fork = site.api.call("fork_run", run_id=source, from_step_id="work").run_id
    first, second = (site.api.call("get_run_details", run_id=each) for each in (source, fork))
    assert (first.variables, first.given_variables) == ({"REGION": "US", "LIMIT": "20", "PROBLEM": "none"}, ["LIMIT"])
    assert (first.source_run_id, first.fork_run_ids, second.source_run_id) == (None, [fork], source)


@pytest.mark.parametrize("keys", [1, 30])
def test_an_exception_that_ends_in_a_json_body_is_summarized_by_its_start(site, keys):
    body = json.dumps({"error": {f"key{number}": "quota" for number in range(keys)}}, indent=2)
    flow = site.workflow([script("work", code=f"raise RuntimeError('The API said ' + {body!r})")])
    gist = site.api.run(flow).error_gist
    assert 'status 1: RuntimeError: The API said { "error": { "key0": "quota"' in gist
    assert site.api.runs(flow).runs[0].error_gist == gist
