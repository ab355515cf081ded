"""A journal that a newer release wrote, as when a cluster is upgraded one machine at a time."""

import pytest

from support.site import script
from turnout import Refusal
from turnout.store.home import Home


def test_an_unknown_field_is_ignored_and_an_unknown_event_is_refused_by_name(site):
    run, db = site.api.run(site.workflow([script("work")])), Home(site.home).db
    db.execute("""UPDATE events SET body = '{"added":1}' WHERE kind = 'RunStarted'""")
    assert site.api.logs(run.run_id).status == "completed"
    db.execute("UPDATE events SET kind = 'RunTeleported' WHERE kind = 'RunStarted'")
    with pytest.raises(Refusal, match=r"RunTeleported.*Upgrade"):
        site.api.logs(run.run_id)
