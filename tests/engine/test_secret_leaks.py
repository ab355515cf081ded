"""Credentials are recognised in the environment and in files, and are kept from steps that were not granted them."""

import gzip
import io
import json
import tarfile
import zipfile
import zlib
from base64 import a85encode

import pytest

from support.model import call
from support.site import agent, output, script
from turnout.errors import Failure
from turnout.store import secret_search
from turnout.store.credentials import own_credentials, passed_credentials
from turnout.store.masking import Mask
from turnout.store.secret_search import contains_secret

TOKEN = "tok&en-4711-xyz"
LOGIN = """
Path("session.txt").write_text(os.environ["SECRET_TOKEN"])
Path("notes.txt").write_text("harmless")
"""
SURVEY = """
import json
def read(path):
    try:
        return path.read_text()
    except PermissionError:
        return None
seen = {path.name: read(path) for path in Path("../login").iterdir()}
Path("seen.json").write_text(json.dumps({name: text and len(text) for name, text in seen.items()}))
"""


def zipped(**members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def tarred(data):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:xz") as archive:
        member = tarfile.TarInfo("file")
        member.size = len(data)
        archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def pdf(stream):
    return b"%PDF-1.4\n1 0 obj\nstream\nq Q\nendstream\n2 0 obj\nstream\n" + stream + b"\nendstream\n%%EOF"


FORMATS = {
    "across two chunks": lambda text: b"x" * (secret_search.CHUNK_BYTES - 5) + text.encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-be": lambda text: text.encode("utf-16-be"),
    "spreadsheet": lambda text: zipped(first="<a/>", strings=f"<t>{text.replace('&', '&amp;')}</t>" * 9),
    "zip in zip": lambda text: zipped(inner=zipped(file=text * 9)),
    "gzip": lambda text: gzip.compress(text.encode() * 9),
    "tar.xz": lambda text: tarred(text.encode()),
    "pdf": lambda text: pdf(zlib.compress(f"({text}) Tj ".encode() * 9)),
    "ascii85 pdf": lambda text: pdf(a85encode(zlib.compress(f"({text}) Tj ".encode() * 9)) + b"~>"),
}


@pytest.mark.parametrize("kind", FORMATS)
def test_a_secret_is_found_inside_ordinary_file_formats(kind):
    mask = Mask({"TOKEN": TOKEN})
    assert contains_secret(mask, io.BytesIO(FORMATS[kind](TOKEN)))
    assert not contains_secret(mask, io.BytesIO(FORMATS[kind]("nothing to hide")))


def test_a_damaged_archive_is_searched_as_bytes_and_a_bomb_is_refused(monkeypatch):
    mask = Mask({"TOKEN": TOKEN})
    assert not contains_secret(mask, io.BytesIO(zipped(file="x" * 999)[:40]))
    assert not contains_secret(mask, io.BytesIO(b"BZh is how this text begins"))
    monkeypatch.setattr(secret_search, "MAX_UNPACKED_BYTES", 2**20)
    with pytest.raises(Failure, match="cannot be checked"):
        contains_secret(mask, io.BytesIO(gzip.compress(bytes(2**21))))


@pytest.mark.parametrize(
    ("name", "value", "masked"),
    [
        ("PGPASSWORD", "hunter2", "[secret:PGPASSWORD]"),
        ("STRIPE_KEY", "sk_live_0123456789", "[secret:STRIPE_KEY]"),
        ("LOGIN", "Xk29fjq8Lm20zz", "[secret:LOGIN]"),
        ("DB", "postgres://app:hunter2@db/app", "postgres://[secret:DB_PASSWORD1]@db/app"),
        ("DSN", "host=db password=hunter2", "host=db password=[secret:DSN_PASSWORD]"),
        ("AWS_REGION", "ap-southeast-2", "ap-southeast-2"),
        ("MAX_TOKENS", "4096", "4096"),
        ("AUTHOR", "someone@example.com", "someone@example.com"),
        ("SECRETS_DIR", "/usr/share", "/usr/share"),
    ],
)
def test_passed_credentials_are_masked_and_passed_settings_are_not(monkeypatch, name, value, masked):
    monkeypatch.setenv(name, value)
    assert Mask(passed_credentials([name]))(value) == masked


@pytest.mark.parametrize("proxy", ["http://me:p%40ssword@127.0.0.1:9", "me:p@ssword@127.0.0.1:9"])
def test_a_proxy_password_is_masked_as_written_and_as_used(monkeypatch, proxy):
    monkeypatch.setenv("https_proxy", proxy)
    assert "ssword" not in Mask(own_credentials())(f"{proxy} p@ssword")


def test_a_file_with_a_secret_is_open_only_to_its_holders_and_dependants(site):
    site.api.call("set_secret", name="TOKEN", value=TOKEN)
    copy = SURVEY + "Path('copy.txt').write_text(seen['session.txt'])"
    steps = [
        script("login", code=LOGIN, context_output="session.txt"),
        script("stranger", code=SURVEY),
        script("holder", code=SURVEY),
        script("dependant", code=copy, context_dependencies=["session.txt"]),
        script("last", code="Path('../dependant/copy.txt').read_text()"),
    ]
    granted = {"selected_secrets": ["TOKEN"]}
    run = site.api.run(site.workflow(steps, configs={"login": granted, "holder": granted}))
    seen = {step: json.loads(output(run, f"{step}/seen.json")) for step in ("stranger", "holder", "dependant")}
    whole = {"session.txt": len(TOKEN), "notes.txt": len("harmless")}
    assert seen == {"stranger": whole | {"session.txt": None}, "holder": whole, "dependant": whole}
    assert output(run, "login/session.txt") == TOKEN
    assert "copy.txt holds a secret" in run.error.message
    assert "copy.txt holds a secret" in site.json("resume", run.run_id, status=1)["error"]["message"]


def test_an_agent_cannot_read_a_withheld_file_with_any_tool(site, model):
    site.api.call("set_secret", name="TOKEN", value=TOKEN)
    model.says([call("read_file", path="../login/session.txt"), call("run_shell", command="rev ../login/*")], "Done.")
    steps = [script("login", code=LOGIN), agent("work")]
    site.api.run(site.workflow(steps, configs={"login": {"selected_secrets": ["TOKEN"]}}))
    by_tool, by_shell = model.requests[-1].results
    assert "context_dependencies" in by_tool
    assert ("sselmrah" in by_shell, TOKEN[::-1] in by_shell) == (True, False)


def test_a_script_still_reads_its_sub_agents_results_while_a_file_is_withheld(site):
    site.api.call("set_secret", name="TOKEN", value=TOKEN)
    routes = [{"route_id": "part", "sub_agent_step": script("part", code="Path('part.txt').write_text('made')")}]
    gather = "import turnout_step\nprint((turnout_step.call_route('part', 'Go.').folder / 'part.txt').read_text())"
    steps = [script("login", code=LOGIN), script("gather", code=gather, predefined_routes=routes)]
    run = site.api.run(site.workflow(steps, configs={"login": {"selected_secrets": ["TOKEN"]}}))
    assert (run.status, run.error) == ("completed", None)
