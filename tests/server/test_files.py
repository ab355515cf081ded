import os
import time
from pathlib import Path

from support.server import Server
from support.site import save, script
from turnout.server.auth import Access
from turnout.server.file_links import LinkedFolder
from turnout.store.users import digest_of

PAGE = "<script>fetch('/api/ops/list_runs')</script>"


def sandbox(reply):
    return reply.headers["content-security-policy"].split(";")[0]


def test_a_runs_files_are_listed_and_served_in_a_sandbox_but_links_are_not(site):
    flow = site.workflow([script("a", code=f"Path('a page.html').write_text({PAGE!r})")])
    run = site.api.run(flow)
    folder = Path(run.folder, "execution/a")
    save(site.root / "private/key", "private")
    (folder / "file").symlink_to(site.root / "private/key")
    (folder / "folder").symlink_to(site.root / "private")
    os.mkfifo(folder / "pipe")
    server, files = Server(site), f"/api/runs/{run.run_id}/files/execution/a"
    listed = server.call("list_run_files", run_id=run.run_id)["files"]
    assert [(file["path"], file["size"]) for file in listed if "code/" not in file["path"]] == [
        ("execution/a/a page.html", len(PAGE))
    ]
    page = server.http.get(f"{files}/a page.html")
    assert (page.text, sandbox(page), page.headers["x-content-type-options"]) == (PAGE, "sandbox", "nosniff")
    for path in ("file", "folder/key", "pipe", "", "%00", "%2e%2e/" * 4 + "planning/plan.json", "x" * 5000):
        assert server.http.get(f"{files}/{path}").status_code == 404


def test_report_pages_run_in_an_origin_of_their_own_and_never_lead_elsewhere(site):
    flow = site.workflow([script("a")], files={"db/reports/index.html": PAGE, "db/private": "private"})
    (flow / "db/reports/up").symlink_to("../private")
    server = Server(site)

    def get(path):
        return server.http.get(f"/api/reports/{path}", params={"workflow": "flow"})

    assert [file["path"] for file in server.call("list_report_pages", workflow="flow")["files"]] == ["index.html"]
    assert (get("index.html").text, sandbox(get("index.html"))) == (PAGE, "sandbox allow-scripts")
    assert get("up").status_code == get("%2e%2e/private").status_code == 404
    (flow / "db/reports").rename(site.root / "elsewhere")
    (flow / "db/reports").symlink_to(site.root / "elsewhere")
    assert get("index.html").status_code == 404
    assert server.call("list_report_pages", workflow="flow")["files"] == []


def test_a_file_link_opens_one_folder_without_signing_in_and_expires(site, monkeypatch):
    flow = site.workflow([script("a")], files={"db/reports/style.css": "p {}", "db/private": "private"})
    server = Server(site)
    assert server.stranger.post("/api/file-link", params={"workflow": "flow"}).status_code == 401
    url = server.http.post("/api/file-link", params={"workflow": "flow"}).json()["url"]
    assert server.stranger.get(f"{url}style.css", headers={"Origin": "null"}).text == "p {}"
    assert server.stranger.get(f"{url}%2e%2e/private").status_code == 404
    assert server.stranger.get(f"{url[:30]}{url[31:]}style.css").status_code == 401

    with monkeypatch.context() as patched:
        patched.setattr(time, "time", lambda: 1e9)
        old = (
            Access(None, server.token)
            .file_links.issue(LinkedFolder(digest_of(server.token), None, workflow=str(flow)))
            .url
        )
    assert server.stranger.get(f"{old}style.css").status_code == 401
