import errno
import os
from pathlib import Path

import pytest

from support.site import script, trail
from turnout import StorageError

WRITE = "Path('declared').touch(); Path('deep').mkdir(); Path('deep/undeclared').touch()"


def test_every_output_file_is_on_disk_before_the_next_step_starts(site, monkeypatch):
    flow = site.workflow([script("a", code=WRITE, context_output="declared"), script("b")])
    synced, fsync = set(), os.fsync

    def record(descriptor):
        if trail(flow) == ["a"]:
            synced.add(os.fstat(descriptor).st_ino)
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", record)
    folder = Path(site.api.run(flow).folder, "execution")
    assert {path.stat().st_ino for path in (folder, folder / "a", *folder.glob("a/**/*"))} <= synced


def test_an_output_that_cannot_be_saved_stops_the_run_and_the_script_is_not_repeated(site, monkeypatch):
    flow, fsync = site.workflow([script("a", code=WRITE), script("b")]), os.fsync

    def fail_after_the_script(descriptor):
        if trail(flow):
            raise OSError(errno.EIO, os.strerror(errno.EIO))
        fsync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fail_after_the_script)
        with pytest.raises(StorageError, match="cannot be saved"):
            site.api.run(flow)
    assert (site.api.resume(site.api.runs().runs[0].run_id).status, trail(flow)) == ("completed", ["a", "b"])
