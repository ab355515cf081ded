from support.server import Server
from support.site import output, script

TOKEN = "token-4711-xyz"


def test_no_password_or_secret_is_published_notified_or_served(site, hook, scheduled, stages, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://me:proxy-pass@127.0.0.1:9")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("DB_PASSWORD", "hunter2")
    site.api.call("set_secret", name="TOKEN", value=TOKEN)
    leak = """
import zipfile
text = " ".join(os.environ[name] for name in ("HTTPS_PROXY", "DB_PASSWORD", "SECRET_TOKEN"))
(DB / "reports").mkdir()
for folder in (Path(), DB / "reports"):
    (folder / "page.html").write_text(text)
    with zipfile.ZipFile(folder / "sheet.xlsx", "w", zipfile.ZIP_DEFLATED) as sheet:
        sheet.writestr("xl/sharedStrings.xml", os.environ["SECRET_TOKEN"] * 9)
print(text)
"""
    offline = "Path('proxy').write_text(os.environ.get('HTTPS_PROXY', 'none'))"
    configs = {
        "leak": {"selected_secrets": ["TOKEN"], "pass_env": ["DB_PASSWORD"]},
        "offline": {"network": False},
    }
    manifest = {"notifications": {"urls": hook.url}}
    flow = site.workflow(
        [script("offline", code=offline), script("leak", code=leak)], configs=configs, manifest=manifest
    )
    run = site.api.get_run(scheduled(flow))
    assert (run.status, output(run, "offline/proxy")) == ("completed", "none")

    server = Server(site)
    [page] = (site.home / "published").rglob("page.html")
    assert "sheet.xlsx" in stages(run.run_id)["publish"].reason
    assert not list((site.home / "published").rglob("*.xlsx"))
    addresses = [f"/api/runs/{run.run_id}/files/execution/leak/{{}}", "/api/reports/{}?workflow=flow"]
    served = [server.http.get(address.format("page.html")).text for address in addresses]
    for text in (page.read_text(), str(hook.posts), *served):
        assert "[secret:DB_PASSWORD]" in text
        assert not any(secret in text for secret in ("proxy-pass", "hunter2", TOKEN))
    assert [server.http.get(address.format("sheet.xlsx")).status_code for address in addresses] == [403, 403]
