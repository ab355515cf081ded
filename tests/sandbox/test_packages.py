import asyncio
import sys
import zipfile
from pathlib import Path

import pytest

from support.model import call
from support.site import agent, script
from turnout.errors import Failure
from turnout.sandbox.packages import packages_folder, python_with


@pytest.fixture(autouse=True)
def wheels(tmp_path, monkeypatch):
    """Two packages in a folder, which is all that uv can reach."""
    folder = tmp_path / "wheels"
    folder.mkdir()
    for name in ("alpha", "beta"):
        with zipfile.ZipFile(folder / f"{name}-1.0-py3-none-any.whl", "w") as wheel:
            wheel.writestr(f"{name}.py", f"print('{name}')")
            wheel.writestr(f"{name}-1.0.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
            wheel.writestr(f"{name}-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr(f"{name}-1.0.dist-info/RECORD", "")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("UV_FIND_LINKS", str(folder))
    monkeypatch.setenv("UV_OFFLINE", "1")
    return folder


def header(*lines):
    return "".join(f"# {line}\n" for line in ("/// script", *lines, "///"))


def test_asking_for_nothing_gives_the_running_interpreter():
    python = asyncio.run(python_with([], header('requires-python = ">=3.9"') + "print()"))
    assert (python.executable, python.read) == (Path(sys.executable), ())
    assert not packages_folder().exists()


def test_a_step_uses_the_packages_of_manifest_and_header_but_cannot_change_them(step):
    python = asyncio.run(python_with(["alpha>=1"], header("dependencies = [", '  "beta",', "]").replace("\n", "\r\n")))
    step.grant(read=python.read)
    assert step.succeed(python.executable, "-c", "import alpha, beta").split() == ["alpha", "beta"]
    installed = next(python.read[0].rglob("alpha.py"))
    assert step.attempt(f"open('{installed}', 'a')") == ["EACCES"]


def test_a_workflows_packages_reach_its_scripts_and_its_agents_shells(site, model):
    model.says(call("run_shell", command="python -c 'import alpha'"))
    manifest = {"capabilities": {"python_packages": ["alpha"]}}
    run = site.api.run(site.workflow([script("a", code="import alpha"), agent("b")], manifest=manifest))
    assert (run.status, model.requests[-1].results) == ("completed", ["alpha\n"])


def test_callers_at_once_share_one_environment_that_is_then_reused(step, wheels):
    async def main():
        return await asyncio.gather(python_with(["alpha", "beta"]), python_with(["beta", "alpha"]))

    first, second = asyncio.run(main())
    (first.read[0] / "witness").touch()
    assert first == second == asyncio.run(python_with(["alpha", "beta"]))
    assert (first.read[0] / "witness").exists()


def test_an_install_that_was_cut_off_is_made_again(step):
    async def main():
        task = asyncio.create_task(python_with(["alpha"]))
        while not task.done() and not list(packages_folder().glob("*/pyvenv.cfg")):  # noqa: ASYNC110
            await asyncio.sleep(0)
        assert task.cancel()
        return await python_with(["alpha"])

    python = asyncio.run(main())
    step.grant(read=python.read)
    assert step.succeed(python.executable, "-c", "import alpha") == "alpha"


def test_a_failed_install_gives_the_cause_and_is_not_remembered(wheels):
    wheel = next(wheels.glob("alpha*"))
    aside = wheel.rename(wheels.parent / "aside")
    with pytest.raises(Failure, match=r'(?s)Could not install "alpha".*No solution found'):
        asyncio.run(python_with(["alpha"]))
    aside.rename(wheel)
    assert asyncio.run(python_with(["alpha"])).executable.exists()


@pytest.mark.parametrize("text", ["--no-deps", "-r more.txt", "alpha --no-deps", "alpha\n--no-deps", "./folder", ""])
def test_a_requirement_is_never_an_option(text):
    with pytest.raises(Failure, match="is not a package requirement"):
        asyncio.run(python_with([text]))


@pytest.mark.parametrize(
    ("script", "problem"),
    [
        ("# /// script\n# dependencies = []\nprint()", "no closing"),
        (header("dependencies = ["), "is not TOML"),
        (header('dependencies = "alpha"'), "list of strings"),
        (header('requires-python = "<3"'), "asks for Python <3"),
        (header("requires-python = 3.11"), "Write it like"),
    ],
)
def test_a_bad_header_says_what_is_wrong(script, problem):
    with pytest.raises(Failure, match=problem):
        asyncio.run(python_with([], script))


BUILD_BACKEND = """
import os, pathlib, shutil
def build_wheel(wheel_directory, *_, **__):
    for attempt in (pathlib.Path({key!r}).read_text, pathlib.Path({outside!r}).touch):
        try:
            attempt()
        except PermissionError:
            continue
        raise SystemExit(f"allowed: {{attempt}}")
    pathlib.Path("build.log").touch()
    return os.path.basename(shutil.copy({wheel!r}, wheel_directory))
"""


def test_a_packages_build_code_can_neither_read_turnouts_home_nor_write_elsewhere(site, wheels, tmp_path):
    site.api.call("set_secret", name="TOKEN", value="not for packages")
    (source := tmp_path / "source").mkdir()
    (source / "pyproject.toml").write_text('[build-system]\nrequires=[]\nbuild-backend="backend"\nbackend-path=["."]')
    paths = {"key": site.home / "secrets.key", "outside": tmp_path / "planted", "wheel": next(wheels.glob("alpha*"))}
    (source / "backend.py").write_text(BUILD_BACKEND.format(**{name: str(path) for name, path in paths.items()}))
    manifest = {"capabilities": {"python_packages": [f"alpha @ {source.as_uri()}"]}}
    run = site.api.run(site.workflow([script("a", code="import alpha")], manifest=manifest))
    assert (run.error, (source / "build.log").exists()) == (None, True)
