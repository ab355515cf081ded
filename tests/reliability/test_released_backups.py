import sqlite3
from contextlib import closing

import pytest

from support.releases import RELEASES
from support.site import output


@pytest.mark.parametrize("source", sorted(RELEASES.glob("*/backups")), ids=lambda source: source.parent.name)
def test_a_backup_that_a_release_made_is_restored_without_its_key(site, source):
    back = site.flows / "back"
    restored = site.api.call("restore_workflow", workflow="kept", folder=back, source=str(source))
    assert (restored.records, restored.files) == ("restored", 9)
    assert {"db/log.txt", "db/db.sqlite"} < set(restored.masked)
    assert (back / "db/log.txt").read_text() == "Bearer [secret:TOKEN]"
    with closing(sqlite3.connect(back / "db/db.sqlite")) as db:
        assert db.execute("SELECT v FROM t").fetchall() == [("plain",), ("[secret:TOKEN]",)]
    [question] = site.api.questions().questions
    assert output(site.api.answer(question.id, "yes"), "send/sent.txt") == "Dear Ada"
