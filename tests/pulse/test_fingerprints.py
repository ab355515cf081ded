"""Which failures are one finding, and the structured fields that decide it."""

import pytest

from support.pulse import TOTAL, findings, order, review
from support.site import script
from turnout.pulse.findings import Evidence, FindingStore
from turnout.store import tables
from turnout.store.home import Home


def test_the_sandbox_hint_is_not_taken_for_the_cause(site):
    flow = site.workflow(
        [script("work", code='sys.exit("cannot open " + os.environ["VAR_WHAT"] + ": Permission denied")')]
    )
    runs = [site.api.run(flow, variables={"WHAT": what}) for what in ("ledger", "prices")]
    assert "additional_read_paths" in runs[0].error.details.hint in runs[0].error.message
    assert runs[0].error_gist.endswith("cannot open ledger: Permission denied")
    review(site, flow)
    assert len(findings(site, flow, "run_failure")) == 2


def test_an_exception_is_placed_in_the_scripts_own_code_however_deep_it_was_raised(site):
    code = "import urllib.request\ndef fetch():\n    urllib.request.urlopen('file:///nonexistent')\nfetch()"
    details = site.api.run(site.workflow([script("work", code=code)])).error.details
    assert (details.exception_type, details.function) == ("urllib.error.URLError", "fetch")
    assert details.source_line == "urllib.request.urlopen('file:///nonexistent')"


@pytest.mark.parametrize(
    ("stored", "repeats", "differs"),
    [
        (
            'script-failed:ValueError <genexpr> Path("total.json").write_text(json.dumps({"total": sum(int(amount) '
            "for amount in amounts)}))",
            "1,200",
            None,
        ),
        ("gate-failed:- total.json: $.total must be a number of at least 1.", "0", "1,200"),
    ],
    ids=["an exception", "a gate"],
)
def test_a_finding_that_the_first_release_stored_takes_its_recurrences(site, stored, repeats, differs):
    flow, home = site.workflow([TOTAL]), Home(site.home)
    first = tables.runs.find(home.db, order(site, flow, repeats).run_id)
    store = FindingStore(home, first["workflow_key"])
    old = store.file(f"failure:total:{stored}", "run_failure", "technical", "total", "Failed.", [Evidence.of(first)])
    order(site, flow, repeats)
    order(site, flow, differs)
    review(site, flow)
    assert [(each.id == old.id, each.occurrences) for each in findings(site, flow, "run_failure")] == [
        (True, 2),
        (False, 1),
    ]
