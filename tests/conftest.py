import os

import pytest
from hypothesis import HealthCheck, settings

from support import model as stand_in
from support.hook import receiving
from support.services import Postgres
from support.site import Site
from turnout import Turnout

# Every property test tries the same examples each time, and none fails for being slow.
settings.register_profile(
    "repeatable", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")


def pytest_addoption(parser):
    parser.addoption("--cluster", action="store_true", help="keep records in PostgreSQL, and include tests/cluster")
    parser.addoption("--heavy", action="store_true", help="include tests/heavy, which `make test-heavy` installs for")
    parser.addoption("--live", action="store_true", help="include tests/live, which call the model in TURNOUT_MODEL")


def pytest_ignore_collect(collection_path, config):
    name = collection_path.name
    return (name in ("cluster", "heavy", "live") and not config.getoption(name)) or None


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(autouse=True)
def isolated_environment(monkeypatch, tmp_path):
    """No test can reach a real provider or the developer's own records."""
    for name in list(os.environ):
        if name.startswith(("TURNOUT_", "OTEL_")) or name.endswith(("_API_KEY", "_BASE_URL", "_AUTH_TOKEN")):
            monkeypatch.delenv(name)
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # commands would compile every import again
    monkeypatch.setenv("TURNOUT_HOME", str(tmp_path / "home"))


@pytest.fixture(autouse=True)
def no_wait_for_new_files(monkeypatch):
    """Nearly every test loads a workflow that it has only just written, and has finished writing."""
    monkeypatch.setattr("turnout.workflow.consistent_reads.QUIET_SECONDS", 0)


@pytest.fixture(autouse=True)
def new_database(request, isolated_environment, monkeypatch):
    """Under --cluster each test has a PostgreSQL database. Calling this gives the URL for a further home."""
    if not request.config.option.cluster or request.node.get_closest_marker("sqlite"):
        yield lambda: ""
        return
    server, urls = request.getfixturevalue("postgres"), []

    def another():
        urls.append(server.new_database())
        return urls[-1]

    monkeypatch.setenv("TURNOUT_DATABASE_URL", another())
    yield another
    for url in urls:
        server.drop(url)


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    yield site
    site.close()


@pytest.fixture
def model(monkeypatch):
    """Each reply counts 600 fresh, 400 cached and 100 output tokens of gpt-4o, which cost $0.003."""
    with stand_in.serving() as server:
        monkeypatch.setenv("TURNOUT_MODEL", "openai-chat:gpt-4o")
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", stand_in.KEY)
        yield server


@pytest.fixture
def hook():
    """An HTTP receiver. `answer` maps a path to a status, and clearing `gate` holds the answers back."""
    with receiving() as server:
        yield server


@pytest.fixture
def fresh(site, new_database, monkeypatch):
    """A second home, with a database of its own."""
    with monkeypatch.context() as patch:
        patch.setenv("TURNOUT_DATABASE_URL", new_database())
        api = Turnout(site.root / "fresh-home")
    with api:
        yield api
