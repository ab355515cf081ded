"""Values that differ by themselves are found when a case is recorded, and everything around them still counts."""

import json

import pytest

from support.api import serving_api
from support.cases import keep, record, replayed
from support.model import call
from support.site import BLOCK, agent, eventually, release, save, script, trail

PASSED = ("passed", "")
START = "import datetime, random, secrets, sqlite3, uuid\nNOW, TOTAL = datetime.datetime.now(), 7\n"

VARYING = {
    "JSON": 'save("o.json", json.dumps({"rows": [{"id": str(uuid.uuid4()), "n": TOTAL}] * 2, "at": time.time()}))',
    "within a JSON text": 'save("o.json", json.dumps({"text": f"{TOTAL} orders as of {NOW}"}))',
    "a random key": 'save("o.json", json.dumps({"id": secrets.token_urlsafe(40), "n": TOTAL}))',
    "CSV": 'save("o.csv", "name,at,n\\n" + "".join(f"{x},{NOW.isoformat()},{TOTAL}\\n" for x in ("A", "B C")))',
    "a report": 'save("o.md", f"Made on {NOW:%a, %d %b %Y %H:%M:%S.%f} in {random.random()} s: {TOTAL} orders")',
    "a file's name": 'save(f"report-{NOW:%Y%m%d-%H%M%S-%f}.txt", str(TOTAL))',
    "an order": 'save("o.json", json.dumps({"ids": random.sample(range(50), 50), "n": TOTAL}))',
    "a column": 'sqlite3.connect(DB / "db.sqlite").execute(f"create table t as select \'{NOW}\' at, {TOTAL} n")',
    "an error": 'sys.exit(f"{TOTAL} orders were refused at {NOW}")',
}


def varying(site, code):
    return site.workflow([script("work", code=f"{START}save = lambda name, text: Path(name).write_text(text)\n{code}")])


@pytest.mark.parametrize("kind", VARYING)
def test_a_volatile_value_is_left_out_and_the_rest_still_counts(site, kind):
    record(site, flow := varying(site, VARYING[kind]))
    assert replayed(site, flow) == PASSED
    varying(site, f"TOTAL = 8\n{VARYING[kind]}")
    assert replayed(site, flow)[0] == "failed"


def test_a_volatile_value_must_keep_its_type(site):
    record(site, flow := varying(site, VARYING["JSON"]))
    varying(site, VARYING["JSON"].replace("time.time()", "None"))
    assert replayed(site, flow)[0] == "failed"


def test_todays_date_is_volatile_before_it_has_changed(site):
    code = 'save("o.json", json.dumps({"day": str(NOW.date()), "founded": "1999-01-02"}))'
    case = record(site, flow := varying(site, code))
    assert json.loads((case / "case.json").read_text())["volatile"]["values"] == {"work/o.json": ["$.day (time 1)"]}
    varying(site, f"NOW += datetime.timedelta(days=40)\n{code}")
    assert replayed(site, flow) == PASSED


def test_a_request_may_vary_in_its_url_and_its_body(site):
    with serving_api() as api:
        code = f"import requests\nrequests.post(f'{api.url}/a/{{uuid.uuid4()}}?at={{NOW}}', json=[str(NOW), TOTAL])"
        record(site, flow := varying(site, code))
    assert replayed(site, flow) == PASSED
    varying(site, f"TOTAL = 8\n{code}")
    assert replayed(site, flow)[0] == "failed"
    varying(site, code.replace("/a/", "/b/"))
    assert replayed(site, flow)[0] == "inconclusive"


def test_an_agent_may_read_a_volatile_value(site, model):
    model.says(call("read_file", path="../work/o.txt"))
    work = script("work", code='Path("o.txt").write_text(f"7 at {time.time()}")', context_output="o.txt")
    record(site, flow := site.workflow([work, agent("read", context_dependencies="o.txt")]))
    assert replayed(site, flow) == PASSED


def test_a_file_outside_the_workflow_that_has_changed_is_not_taken_for_volatile(site):
    save(prices := site.root / "prices.txt", "7")
    step = script("work", code=f'Path("o.txt").write_text(Path({str(prices)!r}).read_text())')
    run = site.api.run(flow := site.workflow([step], configs={"work": {"additional_read_paths": [str(prices)]}}))
    save(prices, "8")
    saved = site.api.call("record_case", workflow=flow, run_id=run.run_id)
    assert (saved.volatile, saved.status) == ([], "failed")


def test_what_another_run_wrote_meanwhile_is_not_part_of_the_case(site):
    code = 'name = os.environ["VAR_NAME"]\n(DB / name).write_text(name)\n'
    code += 'if name == "slow" and "turnout-replay-" not in str(DB): \n  '
    flow = site.workflow([script("work", code=code + BLOCK)])
    slow = site.start("run", flow, "--var", "NAME=slow")
    eventually(lambda: trail(flow))
    site.api.run(flow, variables={"NAME": "quick"})
    release(flow)
    slow.wait()
    case = keep(site, flow, site.api.runs().runs[1])
    assert (replayed(site, flow), sorted(path.name for path in (case / "after/db").iterdir())) == (
        PASSED,
        ["slow", "trail"],
    )
