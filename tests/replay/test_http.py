"""Recording the HTTP requests of scripts, and replaying them."""

import json
import socket
import ssl
import threading

import pytest
import trustme

from support.api import compressed, serving_api
from support.cases import contents, keep, record, replayed
from support.pulse import cast, code_of, review, rewrite
from support.site import script
from turnout.engine.http.exchanges import exchanges_of
from turnout.store.home import Home

PASSED = ("passed", "")
SAVE = '\nPath("out.json").write_text(json.dumps(got))\n'

# Each gets /stock and posts a total, over TLS with its own CA bundle and a client certificate.
CONTEXT = 'import ssl\ntls = ssl.create_default_context(cafile=DB / "ca.pem")\ntls.load_cert_chain(DB / "client.pem")\n'
CLIENTS = {
    "urllib": """
import gzip, urllib.request
got = json.loads(gzip.decompress(urllib.request.urlopen(URL + "/stock?page=1", context=tls).read()))
urllib.request.urlopen(URL + "/total", json.dumps({"total": sum(got)}).encode(), context=tls).read()
""",
    "requests": """
import requests
with requests.Session() as session:
    options = {"verify": str(DB / "ca.pem"), "cert": str(DB / "client.pem")}
    got = session.get(URL + "/stock", params={"page": 1}, **options).json()
    session.post(URL + "/total", data=iter([json.dumps({"total": sum(got)}).encode()]), **options)
""",
    "urllib3": """
import urllib3
proxy = os.environ["HTTPS_PROXY"] if "HTTPS_PROXY" in os.environ else None
pool = urllib3.ProxyManager(proxy, ssl_context=tls) if proxy else urllib3.PoolManager(ssl_context=tls)
got = pool.request("GET", URL + "/stock?page=1").json()
pool.request("POST", URL + "/total", json={"total": sum(got)})
""",
    "httpx": """
import httpx
with httpx.Client(verify=tls) as client:
    got = client.get(URL + "/stock?page=1").json()
    client.post(URL + "/total", json={"total": sum(got)})
""",
    "httpx2, async": """
import asyncio, httpx2
async def main():
    async with httpx2.AsyncClient(verify=tls) as client:
        got = (await client.get(URL + "/stock?page=1")).json()
        await client.post(URL + "/total", json={"total": sum(got)})
        return got
got = asyncio.run(main())
""",
    "aiohttp": """
import asyncio, aiohttp
async def main():
    async with aiohttp.ClientSession(trust_env=True) as session:
        got = await (await session.get(URL + "/stock?page=1", ssl=tls)).json(content_type=None)
        await (await session.post(URL + "/total", json={"total": sum(got)}, ssl=tls)).read()
        return got
got = asyncio.run(main())
""",
}


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.lower(), raising=False)


@pytest.fixture
def api():
    with serving_api() as server:
        yield server


@pytest.fixture
def tls_api():
    """It has a private CA, and demands a client certificate. `files` puts both where a script can read them."""
    ca, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    ca.issue_cert("127.0.0.1").configure_cert(context)
    ca.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    with serving_api(context) as server:
        client = ca.issue_cert("client.test").private_key_and_cert_chain_pem
        server.files = {"db/ca.pem": ca.cert_pem.bytes(), "db/client.pem": client.bytes()}
        yield server


def calling(site, server, code, **options):
    return site.workflow([script("call", code=f"URL = {server.url!r}\n{code}")], **options)


def exchanges(site, run):
    return [each for visit in exchanges_of(Home(site.home).db, run.run_id).values() for each in visit]


@pytest.mark.parametrize("proxied", [False, True], ids=["direct", "through a proxy"])
@pytest.mark.parametrize("client", CLIENTS)
def test_each_client_is_recorded_with_its_own_tls_and_replayed(site, tls_api, api, monkeypatch, client, proxied):
    if proxied:
        monkeypatch.setenv("HTTPS_PROXY", api.url)
    tls_api.routes["/stock"], code = compressed([2, 5]), CONTEXT + CLIENTS[client] + SAVE
    run = site.api.run(flow := calling(site, tls_api, code, files=tls_api.files))
    assert run.error is None
    assert {method for method, _, _ in api.seen} == ({"CONNECT"} if proxied else set())
    get, post = exchanges(site, run)
    assert (get.url, get.status, get.response_body) == (f"{tls_api.url}/stock?page=1", 200, b"[2, 5]")
    assert (post.method, json.loads(post.request_body), post.complete) == ("POST", {"total": 7}, True)

    assert site.api.call("record_case", workflow=flow, run_id=run.run_id).reasons == []
    if not proxied:
        calling(site, tls_api, code.replace("sum(got)", "max(got)"))
        status, reasons = replayed(site, flow)
        assert (status, 'has `"total": 5` where the recording has `"total": 7`' in reasons) == ("failed", True)
    assert len(tls_api.seen) == 2


def test_a_certificate_that_the_script_does_not_trust_is_still_refused(site, tls_api):
    run = site.api.run(calling(site, tls_api, "import requests\nrequests.get(URL)"))
    [refused] = exchanges(site, run)
    assert (run.status, refused.error_type, tls_api.seen) == ("failed", "SSLCertVerificationError", [])


def test_an_sdk_is_recorded_without_its_key(site, model):
    code = """
import openai
client = openai.OpenAI(base_url=URL + "/v1", api_key=os.environ["SECRET_KEY"])
stream = client.chat.completions.create(model="m", messages=[{"role": "user", "content": "Hi"}], stream=True)
got = [chunk.choices[0].delta.content for chunk in stream]
"""
    site.api.call("set_secret", name="KEY", value=(key := "test-provider-key-0123456789"))
    case = record(site, flow := calling(site, model, code + SAVE, configs={"call": {"selected_secrets": ["KEY"]}}))
    assert (replayed(site, flow), len(model.requests)) == (PASSED, 1)
    assert key.encode() not in b"".join(contents(case).values())


def test_a_dropped_write_fails_and_a_new_request_is_inconclusive(site, api):
    get, post = "import requests\nrequests.get(URL + '/stock')\n", "requests.post(URL + '/total', data={'n': 1})\n"
    record(site, flow := calling(site, api, get + post))
    calling(site, api, "import requests\n" + post)
    assert replayed(site, flow) == PASSED
    calling(site, api, get)
    assert replayed(site, flow) == ("failed", f'Step "call" did not send POST {api.url}/total.')
    calling(site, api, get + post + "requests.get(URL + '/new')")
    status, reasons = replayed(site, flow)
    assert (status, f"not recorded: GET {api.url}/new" in reasons, len(api.seen)) == ("inconclusive", True, 2)


def test_retries_redirects_uploads_and_threads_replay_in_order(site, api):
    statuses = iter([503, 200])
    api.routes["/flaky"] = lambda handler: handler.respond(next(statuses), {})
    api.routes["/old"] = lambda handler: handler.respond(302, {}, {"Location": "/flaky"})
    api.routes["/echo"] = lambda handler: handler.respond(200, handler.body.decode())
    code = """
import requests
from concurrent.futures import ThreadPoolExecutor
got = [requests.get(URL + path).status_code for path in ("/flaky", "/old")]
requests.put(URL + "/upload", files={"report": b"a,b"})
got += ThreadPoolExecutor(8).map(lambda n: requests.post(URL + "/echo", json=n).json(), range(1, 17))
assert got == [503, 200, *range(1, 17)]
"""
    saved = site.api.call("record_case", workflow=(flow := calling(site, api, code)), run_id=site.api.run(flow).run_id)
    assert (saved.volatile, replayed(site, flow)) == ([], PASSED)


@pytest.mark.parametrize(
    "lines",
    ["requests.get(URL + '/events', stream=True).iter_lines()", "httpx.stream('GET', URL + '/events')"],
    ids=["requests", "httpx"],
)
def test_a_stream_reaches_the_script_before_it_has_ended(site, api, lines):
    heard = threading.Event()

    def events():
        yield b"first\n"
        yield b"second\n" if heard.wait(60) else b"it was held back\n"

    api.routes = {"/events": lambda h: h.stream(events()), "/heard": lambda h: (heard.set(), h.respond(200, {}))}
    code = f"""
import httpx, requests
source = {lines}
lines = source.__enter__().iter_lines() if hasattr(source, "__enter__") else map(bytes.decode, source)
got = [next(lines), requests.get(URL + "/heard").status_code, *lines]
assert got == ["first", 200, "second"]
"""
    run = site.api.run(flow := calling(site, api, code))
    assert (run.error, exchanges(site, run)[0].response_body) == (None, b"first\nsecond\n")
    keep(site, flow, run)
    assert replayed(site, flow) == PASSED


def test_a_large_download_passes_through_and_its_replay_is_inconclusive(site, api):
    api.routes["/large"] = lambda handler: handler.stream(bytes(2**20) for _ in range(300))
    code = """
import urllib.request
response = urllib.request.urlopen(URL + "/large")
assert sum(map(len, iter(lambda: response.read(2**20), b""))) == 300 * 2**20
"""
    run = site.api.run(flow := calling(site, api, code))
    [large] = exchanges(site, run)
    assert (run.error, large.status, large.gap, large.response_body) == (None, 200, "it is larger than 8 MB", b"")
    keep(site, flow, run)
    status, reasons = replayed(site, flow)
    assert (status, "not recorded because it is larger than 8 MB" in reasons) == ("inconclusive", True)


def test_an_outage_is_recorded_even_when_it_stops_the_script(site, api):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        code = f"import requests\nrequests.get('http://127.0.0.1:{silent.getsockname()[1]}/stock', timeout=0.1)"
        [timed_out] = exchanges(site, site.api.run(calling(site, api, code)))
    [refused] = exchanges(site, site.api.run(calling(site, api, code)))
    assert [(each.is_outage, each.error_type) for each in (timed_out, refused)] == [
        (True, "TimeoutError"),
        (True, "NewConnectionError"),
    ]


def test_no_credential_is_stored_and_the_case_still_replays(site, api):
    site.api.call("set_secret", name="HOOK", value=f"{api.url}/hooks/T0-hook-credential")
    login = {"access_token": "issued-credential", "next_page_token": "page-2", "key": "ISSUE-1"}
    api.routes["/login"] = lambda handler: handler.respond(200, login, {"Set-Cookie": "sid=cookie-credential; Path=/"})
    code = """
import requests
session = requests.Session()
form = {"user": "ada", "password": "form-credential"}
got = session.post(URL + "/login?api_key=query-credential", data=form, auth=("ada", "basic")).json()
token = got.pop("access_token")
session.post(f"{URL}/as/{token}", json={"client_secret": "json-credential"}, headers={"X-Api-Key": "header-credential"})
session.post(os.environ["SECRET_HOOK"], json={"text": "Done"})
"""
    run = site.api.run(flow := calling(site, api, code + SAVE, configs={"call": {"selected_secrets": ["HOOK"]}}))
    stored = repr(exchanges(site, run))
    assert ("credential" in stored, "YWRhOmJhc2lj" in stored) == (False, False)
    assert all(kept in stored for kept in ("page-2", "ISSUE-1", "user=ada", "[secret:HOOK]"))
    saved = site.api.call("record_case", workflow=flow, run_id=run.run_id)
    assert (saved.reasons, saved.volatile, len(api.seen)) == ([], [], 3)
    calling(site, api, code.replace('session.post(os.environ["SECRET_HOOK"]', "# ") + SAVE)
    assert replayed(site, flow) == ("failed", 'Step "call" did not send POST [secret:HOOK].')


def test_the_script_sees_no_trace_of_the_recorder_and_it_can_be_turned_off(site, api):
    code = """
assert not {"PYTHONPATH", "TURNOUT_HTTP"} & set(os.environ) and "http.client" not in sys.modules
import urllib.request
urllib.request.urlopen(URL).read()
inherited = [number for number in map(int, os.listdir("/dev/fd")) if number > 2]
mine = open("mine", "wb")
for number in inherited:  # as if the script had closed them all, and a file of its own had then got each number
    os.dup2(mine.fileno(), number)
urllib.request.urlopen(URL).read()
assert os.path.getsize("mine") == 0
"""
    run = site.api.run(calling(site, api, code))
    assert (run.error, len(exchanges(site, run))) == (None, 1)
    run = site.api.run(flow := calling(site, api, code, configs={"call": {"record_http": False}}))
    keep(site, flow, run)
    assert (exchanges(site, run), replayed(site, flow)[0]) == ([], "inconclusive")


def test_the_log_lists_each_request_and_shows_its_bodies(site, api):
    api.routes["/total"] = {"stored": 7}
    run = site.api.run(calling(site, api, "import requests\nrequests.post(URL + '/total', json={'total': 7})"))
    assert f"0.1 POST {api.url}/total · 200 · " in site.cli("logs", run.run_id).stdout
    shown = site.cli("logs", run.run_id, "--request", "0.1").stdout
    assert ('{"total": 7}' in shown, '{"stored": 7}' in shown) == (True, True)
    assert "has no request 0.2" in site.cli("logs", run.run_id, "--request", "0.2", status=2).stderr


def test_a_proof_says_that_a_good_run_answered_the_write_that_the_failed_one_never_reached(site, api, model):
    code = f"""\
import json, requests, uuid
total = sum(requests.get("{api.url}/stock").json())
requests.post("{api.url}/total", params={{"id": uuid.uuid4()}}, json={{"total": total}}).raise_for_status()
json.dump({{"total": total}}, open("out.json", "w"))
"""
    gate = {"files": [{"file_name": "out.json", "json_checks": [{"path": "$.total", "min_value": 1}]}]}
    flow = site.workflow([{"type": "regular", "id": "total", "code": code, "validation_schema": gate}])
    for api.routes["/stock"] in ([2, 5], ["3"]):
        site.api.run(flow)
    cast(model, fixer=rewrite(cured := code.replace("sum(", "sum(map(int, ").replace(".json())", ".json()))")))
    [finding] = review(site, flow).findings
    assert (finding.fix.verdict, code_of(flow), len(api.seen)) == ("proved", cured, 3)
    assert f"never reached POST {api.url}/total" in "\n".join(finding.fix.proof)
