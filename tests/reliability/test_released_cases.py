import shutil

import pytest

from support.releases import RELEASES


@pytest.mark.parametrize("kept", sorted(RELEASES.glob("*/cases/*")), ids=lambda kept: f"{kept.parts[-3]}-{kept.name}")
def test_the_cases_that_a_release_recorded_still_pass(site, kept):
    flow = shutil.copytree(kept, site.flows / kept.name)
    cases = site.api.call("test_workflow", workflow=str(flow)).cases
    assert [(case.name, case.status, case.reasons) for case in cases] == [
        (folder.name, "passed", []) for folder in sorted((kept / "tests").iterdir())
    ]
