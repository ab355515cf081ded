import asyncio
import fcntl
import os
import socket
import subprocess
import sys

import psutil
import pytest

from turnout.errors import Failure
from turnout.sandbox.process import MAX_PIECE, start_process
from turnout.sandbox.process_tree import end_tagged

# Leaves an orphan in the background, one in its own group, one in its own session, and one with no environment either.
FAMILY = """
import os, subprocess, sys, time
if os.fork() == 0:
    for options in ({}, {"process_group": 0}, {"start_new_session": True}, {"start_new_session": True, "env": {}}):
        subprocess.Popen(["sleep", "300"], **options)
    os._exit(0)
os.wait()
print("started", flush=True)
time.sleep(float(sys.argv[1]))
"""


@pytest.fixture(params=["on", "off"])
def either_way(request, monkeypatch):
    monkeypatch.setenv("TURNOUT_SANDBOX", request.param)


async def start_family(step):
    started = asyncio.Event()
    task = asyncio.create_task(step.run(sys.executable, "-c", FAMILY, 300, on_output=lambda _: started.set()))
    await started.wait()
    return task


def test_output_is_merged_and_the_status_returned(step):
    assert asyncio.run(step.run("sh", "-c", "cat; echo out; echo err >&2; printf 'last\\377'; exit 3")) == 3
    assert "".join(step.output) == "out\nerr\nlast\\xff"
    assert asyncio.run(step.run("sh", "-c", "kill $$")) == -15


def test_lines_arrive_whole_however_they_were_written(step):
    step.python("import os\nfor byte in 'é€ line\\n'.encode() * 500: os.write(1, bytes([byte]))")
    assert "".join(step.output) == "é€ line\n" * 500
    assert all(piece.endswith("\n") for piece in step.output)


def test_a_very_long_line_arrives_in_bounded_pieces(step):
    assert step.python("print('€' * 1_000_000)") == "€" * 1_000_000
    assert max(map(len, step.output)) == MAX_PIECE


def test_a_very_long_line_is_cut_between_words_so_that_a_secret_can_be_masked(step):
    step.python(f"print('x' * {MAX_PIECE - 5}, 'a-secret-value')")
    assert any("a-secret-value" in piece for piece in step.output)


def test_a_process_gets_only_the_environment_and_descriptors_given(step):
    assert {line.split("=")[0] for line in step.succeed("env").splitlines()} == {*step.env, "TURNOUT_PROCESS_MARK"}
    ours, theirs = socket.socketpair()
    with ours, theirs:
        code = f"import os; os.write({theirs.fileno()}, b'hello'); print(len(os.listdir('/dev/fd')))"
        asyncio.run(step.run(sys.executable, "-c", code, pass_fds=[theirs.fileno()]))
        assert ours.recv(9) == b"hello"
    assert step.output[-1] == "5\n"  # the standard three, the one passed, and the listing's own


def test_a_program_that_cannot_start_is_named(step):
    with pytest.raises(Failure, match='Could not start "no-such-program"'):
        step.succeed("no-such-program")
    (step.outside / "file").chmod(0o755)
    with pytest.raises(Failure, match="additional_read_paths"):
        step.succeed(step.outside / "file")


def test_a_normal_exit_ends_the_whole_tree(step, either_way):
    assert step.succeed(sys.executable, "-c", FAMILY, 0) == "started"
    assert step.survivors() == []


def test_a_daemon_started_in_the_first_instant_is_ended_too(step, needs_abi):
    needs_abi(1)
    for _ in range(10):
        step.shell("(env -i setsid sh -c 'echo; exec sleep 300' &) | read line")
    assert step.survivors() == []


def test_the_lock_of_a_background_process_is_free_once_the_program_has_ended(step, either_way):
    # The kernel frees a killed process's memory before its locks, so a large one is slow to let go.
    step.python("""
        import fcntl, os, time
        ready, tell = os.pipe()
        if os.fork() == 0:
            fcntl.flock(lock := open("file"), fcntl.LOCK_EX)
            memory = b"x" * 200_000_000
            os.write(tell, b"!")
            time.sleep(300)
        os.read(ready, 1)
    """)
    with (step.own / "file").open() as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    assert step.survivors() == []


def test_a_missing_working_folder_is_named(step):
    step.own = step.root / "missing"
    with pytest.raises(Failure, match="missing"):
        step.succeed("true")


def test_a_timeout_ends_the_whole_tree(step, either_way):
    with pytest.raises(TimeoutError):
        asyncio.run(step.run(sys.executable, "-c", FAMILY, 300, timeout=1))
    assert step.survivors() == []


def test_endless_output_does_not_hold_off_the_timeout(step):
    with pytest.raises(TimeoutError):
        asyncio.run(step.run("yes", timeout=0.1, on_output=len))


def test_repeated_cancellation_ends_the_whole_tree(step, either_way):
    async def main():
        task = await start_family(step)
        assert len(step.survivors()) == 5
        while task.cancel():  # noqa: ASYNC110
            await asyncio.sleep(0)
        assert task.cancelled()
        assert step.survivors() == []

    asyncio.run(main())


def test_an_error_in_the_output_handler_ends_the_tree_and_is_raised(step):
    with pytest.raises(ValueError, match="started"):
        asyncio.run(step.run(sys.executable, "-c", FAMILY, 300, on_output=int))
    assert step.survivors() == []


def test_ending_one_process_spares_another_of_the_same_run(step):
    async def main():
        first, second = await start_family(step), await start_family(step)
        for task, left in ((first, 5), (second, 0)):
            task.cancel()
            await asyncio.wait([task])
            assert len(step.survivors()) == left

    asyncio.run(main())


def test_hundreds_run_at_once_and_leave_nothing_open(step):
    step.succeed("true")  # the first program starts the watchdog, whose pipe stays open
    gate, release = os.pipe()

    def count(text):
        step.output.append(text)
        if len(step.output) == 200:
            os.close(release)

    async def main():
        before = len(os.listdir("/dev/fd"))
        command = ["bash", "-c", f"chmod 600 file && echo waiting && cat <&{gate}"]
        statuses = await asyncio.gather(*(step.run(*command, pass_fds=[gate], on_output=count) for _ in range(200)))
        assert statuses == [0] * 200
        assert len(os.listdir("/dev/fd")) < before

    asyncio.run(main())
    os.close(gate)


def test_a_started_process_talks_over_its_streams_and_ends_with_the_block(step):
    async def main():
        async with start_process(["sh", "-c", "sleep 300 & echo note >&2; cat"], **step.settings) as process:
            line = b"x" * 1_000_000 + b"\n"
            process.stdin.write(line)
            await process.stdin.drain()
            assert await process.stdout.readline() == line
            assert await process.stderr.readline() == b"note\n"
        assert step.survivors() == []
        assert await process.wait() == -9

    asyncio.run(main())


def test_the_streams_end_when_a_started_process_exits(step):
    async def main():
        async with start_process(["sh", "-c", "sleep 300 & cat; exit 4"], **step.settings) as process:
            process.stdin.write(b"bye")
            process.stdin.close()
            assert (await process.stdout.read(), await process.wait()) == (b"bye", 4)

    asyncio.run(main())


def test_what_is_left_when_the_watchdog_dies_too_is_ended_by_its_tag_alone(step):
    owner = f"""
import asyncio, os, pathlib, psutil, sys
from turnout.sandbox.policy import Policy
from turnout.sandbox.process import run_process
def die(_):
    [watchdog] = [child for child in psutil.Process().children() if child.cwd() == "/"]
    watchdog.kill()
    os.kill(os.getpid(), 9)
asyncio.run(run_process([sys.executable, "-c", {FAMILY!r}, "300"], cwd={str(step.own)!r}, env={{}}, policy=Policy(),
    tag={step.tag!r}, timeout=60, on_output=die))
"""
    assert subprocess.run([sys.executable, "-c", owner]).returncode == -9
    end_tagged(step.tag + "-another-run")
    assert len(step.survivors()) == 5
    end_tagged(step.tag)
    assert step.survivors() == []


def test_a_marked_process_does_not_condemn_a_session_that_another_leads(step):
    mark = step.shell("echo $TURNOUT_PROCESS_MARK")
    command = f"TURNOUT_PROCESS_MARK={mark} sh -c 'echo; exec sleep 300'; read line"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with psutil.Popen(["sh", "-c", command], cwd=step.own, start_new_session=True, **pipes) as terminal:
        terminal.stdout.readline()
        end_tagged(step.tag)
        assert [process.pid for process in step.survivors()] == [terminal.pid]
