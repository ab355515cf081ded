import subprocess

import pytest

from support.plans import routing
from support.site import save, script

SECRET = "s3cret<&>value"


def published(root):
    return {str(path).partition("/report/")[2]: path for path in root.glob("*/report/**/[!.]*") if path.is_file()}


def test_reports_and_a_summary_of_every_route_are_published_to_the_home_by_default(site, scheduled):
    steps = [
        routing("mode", ["a", "b"]),
        script("a", "end", "print('<i>Did A</i>')"),
        script("b", "end", "print('Did B')"),
    ]
    flow = site.workflow(steps, files={"db/reports/week 1.html": "<h1>Sales</h1>", "db/reports/old/x.csv": "1"})
    scheduled(flow, "a")
    (flow / "db/reports/old/x.csv").unlink()
    (flow / "db/reports/old").rmdir()
    save(flow / "db/reports/old", "now a file")
    scheduled(flow, "b")

    pages = published(site.home / "published")
    assert sorted(pages) == ["index.html", "reports/old", "reports/week 1.html"]
    assert pages["reports/week 1.html"].read_text() == "<h1>Sales</h1>"
    index = pages["index.html"].read_text()
    assert all(part in index for part in ("&lt;i&gt;Did A", "Did B", 'href="reports/week%201.html"'))
    assert str(flow) not in index


def test_publishing_is_skipped_only_if_pulse_is_the_sole_target(site, scheduled, stages):
    for targets, status in ((["pulse"], "skipped"), (["pulse", "report"], "completed"), (["report"], "completed")):
        flow = site.workflow([script("a")], manifest={"publish": {"targets": targets}})
        assert stages(scheduled(flow))["publish"].status == status


def test_secrets_are_masked_and_links_are_not_followed(site, home, scheduled, stages):
    home.secrets.set("TOKEN", SECRET)
    save(site.root / "private/diary.txt", "private words")
    code = f"""
print(token := os.environ["SECRET_TOKEN"])
(DB / "reports").mkdir()
(DB / "reports/page.txt").write_text("key " + token)
(DB / "reports/image.png").write_text("\\0" + token)
(DB / "reports/file.txt").symlink_to("{site.root}/private/diary.txt")
(DB / "reports/folder").symlink_to("{site.root}/private")
"""
    flow = site.workflow([script("a", code=code)], configs={"a": {"selected_secrets": ["TOKEN"]}})
    stage = stages(scheduled(flow))["publish"]

    pages = published(site.home / "published")
    assert sorted(pages) == ["index.html", "reports/page.txt"]
    assert pages["reports/page.txt"].read_text() == "key [secret:TOKEN]"
    assert "s3cret" not in pages["index.html"].read_text()
    assert (stage.status, "reports/image.png" in stage.reason) == ("partial", True)


def test_a_reports_folder_that_is_a_link_is_not_published(site, scheduled, stages):
    save(site.root / "private/diary.txt", "private words")
    flow = site.workflow([script("a", code=f"(DB / 'reports').symlink_to('{site.root}/private')")])
    assert "db/reports (it is a link)" in stages(scheduled(flow))["publish"].reason
    assert list(published(site.home / "published")) == ["index.html"]


@pytest.mark.parametrize("destination", ["db/reports/site", "runs/site", "shared/site"])
def test_a_destination_that_steps_can_write_is_refused(site, scheduled, stages, destination):
    configs = {"a": {"additional_write_paths": "shared"}}
    flow = site.workflow([script("a")], configs=configs, manifest={"publish": {"destinations": destination}})
    stage = stages(scheduled(flow))["publish"]
    assert (stage.status, "steps can write to" in stage.reason, (flow / destination).exists()) == (
        "failed",
        True,
        False,
    )


def test_pages_go_to_a_git_branch_that_several_workflows_share(site, scheduled, bare):
    manifest = {"publish": {"destinations": f"git+{bare}#gh-pages"}}
    for name in ("one", "two", "one"):
        scheduled(site.workflow([script("a")], name, manifest=manifest))
    files = subprocess.check_output(["git", "-C", bare, "ls-tree", "-r", "--name-only", "gh-pages"], text=True).split()
    assert [name[:3] for name in files if name.endswith("/report/index.html")] == ["one", "two"]


def test_a_damaged_listing_is_written_again(site, scheduled, stages):
    scheduled(flow := site.workflow([script("a")]))
    [listing] = (site.home / "published").rglob(".turnout-pages.json")
    listing.write_text("{")
    assert stages(scheduled(flow))["publish"].status == "completed"
    assert "index.html" in listing.read_text()


def test_a_renamed_workflow_keeps_the_address_of_its_pages(site, scheduled):
    scheduled(flow := site.workflow([script("a")]))
    run_id = scheduled(flow.rename(site.flows / "renamed"))
    [page] = site.home.glob("published/*/report/index.html")
    assert (page.parts[-3].startswith("flow-"), run_id in page.read_text()) == (True, True)
