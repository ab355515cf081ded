"""`turnout tour`, which `make demo` runs."""

import os
import subprocess

import pytest
from typer.testing import CliRunner

from support.site import COMMAND
from turnout import templates
from turnout.cli import tour
from turnout.cli.app import app


def test_the_tour_shows_each_stage_and_leaves_nothing_behind(tmp_path):
    # The tour would fail if it used this database.
    settings = {"TURNOUT_HOME": str(tmp_path / "home"), "TURNOUT_DATABASE_URL": f"postgresql:///x?host={tmp_path}"}
    environment = os.environ | settings | {"TMPDIR": str(tmp_path), "PATH": os.defpath}
    done = subprocess.run([COMMAND, "tour"], cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert list(tmp_path.iterdir()) == []
    for shown in ("Refund 480.00 to Cy?", "4 skipped", 'orders[A-1002]/assess/refund.json has `"cents": 1998'):
        assert shown in done.stdout

    up_to_new = done.stdout.partition("Next:\n")[2].partition("turnout run")[0]
    subprocess.run(["sh", "-ec", up_to_new], cwd=tmp_path, env=os.environ | {"PATH": os.defpath}, check=True)
    assert (tmp_path / "refunds/refunds.csv").exists()


def test_the_tour_fails_if_the_test_misses_the_bug(monkeypatch):
    monkeypatch.setattr(tour, "BAD_LINE", f"{tour.GOOD_LINE}  # harmless")
    result = CliRunner().invoke(app, ["tour"])
    assert (result.exit_code, "6. A bug" in result.stdout, "Next:" in result.stdout) == (1, True, False)


def test_a_stage_fails_if_its_command_succeeds_with_the_wrong_result(tmp_path, monkeypatch):
    def copy_with_bug(name, folder, copy=templates.copy):
        copy(name, folder)
        script = folder / tour.SCRIPT
        script.write_text(script.read_text().replace(tour.GOOD_LINE, tour.BAD_LINE))

    monkeypatch.setattr(templates, "copy", copy_with_bug)
    with pytest.raises(tour.StageFailed, match="1998"):
        tour.Tour(tmp_path).run()
