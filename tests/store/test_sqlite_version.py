import sqlite3

import pytest

from support.site import script, trail
from turnout import Refusal


def test_an_sqlite_that_is_too_old_is_refused_before_anything_runs(site, monkeypatch):
    monkeypatch.delenv("TURNOUT_DATABASE_URL", raising=False)
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.34.1")
    flow = site.workflow([script("a")])
    with pytest.raises(Refusal, match=r"needs SQLite 3\.35 or later, and this Python has 3\.34\.1.*uv python install"):
        site.api.run(flow)
    assert trail(flow) == []
    home = site.api.call("run_doctor").checks[0]
    assert (home.status, "3.35" in home.message) == ("error", True)
