"""A real Chromium: a person signs in through a window, and a later run uses that sign-in inside the sandbox."""

import json
import os
import pwd
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from subprocess import PIPE

import pytest

import turnout
from support.cases import keep, replayed
from support.model import call
from support.shop import TOKEN, shop
from support.site import COMMAND, Site, agent, eventually, processes_under

pytestmark = pytest.mark.timeout(900)


class Account:
    """One user of the machine, with a HOME, a Turnout and a scrubbed environment."""

    def __init__(self, root, command, **user):
        self.site, self._command, self._user = Site(root), command, user
        kept = ("PATH", "TURNOUT_MODEL", "OPENAI_BASE_URL", "OPENAI_API_KEY")
        self._env = {name: os.environ[name] for name in kept} | {"HOME": str(root), "TURNOUT_HOME": str(root / "home")}

    def start(self, *words, **env):
        if self._user:
            for path in (self.site.root, self.site.flows, *self.site.flows.rglob("*")):
                os.chown(path, self._user["user"], self._user["group"])
        streams = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE, "text": True}
        command = [*self._command, *map(str, words)]
        return subprocess.Popen(command, env=self._env | env, cwd=self.site.root, **streams, **self._user)

    def json(self, *words):
        with self.start(*words, "--json") as process:
            out, errors = process.communicate()
        assert process.returncode == 0, out + errors
        return json.loads(out)


def link_or_copy(source, target):
    try:
        os.link(source, target)
    except OSError:
        shutil.copy(source, target)


def install_for_everyone(folder):
    """This checkout and its Python may be closed to other users, so the packages are linked into a new environment."""
    python = Path(shutil.which("node")).with_name("python")  # `make test-heavy` installs the two together
    subprocess.run([python, "-m", "venv", "--without-pip", folder], check=True)
    [packages] = folder.glob(f"lib/python3.{sys.version_info.minor}/site-packages")
    own = sysconfig.get_path("purelib")
    shutil.copytree(
        own, packages, copy_function=link_or_copy, ignore=shutil.ignore_patterns("*.pth"), dirs_exist_ok=True
    )
    shutil.copytree(Path(turnout.__file__).parent, packages / "turnout")
    return [str(folder / "bin/python"), "-m", "turnout"]


@pytest.fixture(params=["as this user", "as an ordinary user"])
def account(request, model):
    is_own = request.param == "as this user"
    if not is_own and os.geteuid() != 0:
        pytest.skip("this user is an ordinary one")
    with tempfile.TemporaryDirectory(
        prefix="turnout-test-", dir="/tmp"
    ) as folder:  # pytest's own is closed to other users
        os.chmod(folder, 0o755)
        (root := Path(folder, "user")).mkdir()
        if is_own:
            made = Account(root, [COMMAND])
        else:
            nobody, command = pwd.getpwnam("nobody"), install_for_everyone(Path(folder, "venv"))
            made = Account(root, command, user=nobody.pw_uid, group=nobody.pw_gid, extra_groups=[])
        yield made
        made.site.close()


@pytest.fixture
def display():
    """A virtual screen, on the first display number that is free."""
    read, write = os.pipe()
    command = ["Xvfb", "-displayfd", str(write), "-nolisten", "tcp", "-screen", "0", "1280x800x24"]
    with subprocess.Popen(command, pass_fds=[write]) as server, open(read) as announced:
        os.close(write)
        yield f":{announced.readline().strip()}"
        server.terminate()


def test_a_sign_in_made_in_a_window_serves_a_later_run_and_only_the_step_that_is_granted_it(account, model, display):
    with shop() as site:
        with account.start("browser", "login", "SHOP", f"{site.url}/login", DISPLAY=display) as login:
            eventually(lambda: site.signed_in.is_set() or login.poll() is not None, 400)
            out, errors = login.communicate("\n")
        assert "Stored SHOP, for 127.0.0.1" in out, errors

        look = [call("browser_navigate", url=f"{site.url}/account"), call("browser_snapshot")]
        fetch = [call("browser_take_screenshot"), call("browser_evaluate", function="() => document.cookie")]
        fetch += [call("browser_click", target="#invoice")]
        flow = account.site.workflow(
            [agent("member", "Fetch the invoice."), agent("guest", "Look.")],
            configs={"member": {"browser": True, "browser_sessions": ["SHOP"]}, "guest": {"browser": True}},
        )

        def reply(request):
            is_member = "Fetch the invoice." in request.prompts[0]
            if request.turn == 0:
                return look + fetch if is_member else look
            if is_member:
                eventually(lambda: any(file.read_text() for file in flow.glob("runs/*/execution/member/invoice.csv")))
            return "Done."

        model.reply = reply
        run = account.json("run", flow)

    _, member, _, guest = model.requests
    assert "browser_run_code_unsafe" not in member.tools
    assert "Orders of Ada" in member.results[1]
    assert "session=[secret:SHOP]" in member.text
    assert TOKEN not in json.dumps([request.body for request in model.requests])
    assert "Please sign in" in guest.results[1]
    folder = Path(run["folder"], "execution/member")
    assert (folder / "invoice.csv").read_text() == "total,42\n"
    assert [file.read_bytes()[1:4] for file in folder.glob("*.png")] == [b"PNG"]
    assert not processes_under(flow)


def test_the_browser_cannot_read_what_its_step_cannot_and_a_replay_does_not_start_it(site, model, monkeypatch):
    (private := site.root / "private.txt").write_text("PRIVATE-TEXT")
    with shop() as served:
        pages = [call("browser_navigate", url=url) for url in (private.as_uri(), f"{served.url}/account")]
        model.says([*pages, call("browser_take_screenshot", filename="page.png"), call("browser_snapshot")])
        flow = site.workflow([agent("look", context_output="page.png")], configs={"look": {"browser": True}})
        run = site.api.run(flow)

    assert run.status == "completed", run.error
    assert "PRIVATE-TEXT" not in model.requests[-1].text
    monkeypatch.setenv("TURNOUT_CHROMIUM", str(site.root / "missing"))
    keep(site, flow, run)
    assert replayed(site, flow) == ("passed", "")
