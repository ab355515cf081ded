"""Restricts a thread or a new process to a policy, with the sandbox that this machine offers.

Landlock and seccomp restrict the calling thread permanently, so each use gets a new thread, never one from a pool.
"""

import asyncio
import os
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, TypeVar

from turnout.error_codes import ErrorCode
from turnout.errors import Failure, Refusal
from turnout.sandbox.policy import Policy

if TYPE_CHECKING:
    from turnout.sandbox.supervisor import Supervisor

T = TypeVar("T")


@dataclass(frozen=True)
class SandboxStatus:
    """Whether this machine can sandbox a process, and how or why not."""

    available: bool
    detail: str
    abi: int = 0
    """The version of Landlock in use, or 0 for none."""


def sandbox_status() -> SandboxStatus:
    if _switched_off():
        return SandboxStatus(False, "switched off by TURNOUT_SANDBOX=off")
    status = _probe()
    limit = os.environ.get("TURNOUT_LANDLOCK_ABI", "")
    if limit.isdecimal() and 0 < int(limit) < status.abi:
        return SandboxStatus(True, f"{status.detail}, held to ABI {limit} by TURNOUT_LANDLOCK_ABI", int(limit))
    return status


def require_sandbox() -> None:
    """Refuse unless there is a sandbox, or the user has switched it off."""
    status = sandbox_status()
    if not status.available and not _switched_off():
        raise Refusal(
            ErrorCode.NO_SANDBOX,
            f"Scripts and shell commands need a sandbox, and {status.detail}. Use Linux 5.13 or later with Landlock "
            "enabled, or macOS, or set TURNOUT_SANDBOX=off to run them with all of your own access.",
        )


async def confined(policy: Policy, function: Callable[[], T]) -> T:
    """Call `function` in a thread that can open only what the policy grants; a plain thread without Landlock."""
    return await asyncio.wrap_future(_in_confined_thread(policy, function))


def spawn_with_file_rules(policy: Policy, argv: Sequence[str], spawn: Callable[[Sequence[str]], T]) -> T:
    """Start one of Turnout's own programs so that it can open only what the policy grants, if there is a sandbox.

    It runs no code of a step, so it needs neither a system call filter nor a supervisor.
    """
    status = sandbox_status()
    if status.available and not status.abi:
        from turnout.sandbox.seatbelt import sandboxed_command

        return spawn(sandboxed_command(argv, policy))
    return _in_confined_thread(policy, lambda: spawn(argv)).result()


def _in_confined_thread(policy: Policy, function: Callable[[], T]) -> Future[T]:
    abi = sandbox_status().abi

    def call() -> T:
        if abi:
            from turnout.sandbox.landlock import Ruleset

            with Ruleset(abi) as rules:
                rules.allow_policy(policy)
                rules.enforce()
        return function()

    return in_new_thread(call)


def spawn_confined(
    policy: Policy, argv: Sequence[str], spawn: Callable[[Sequence[str]], T], prepare: Callable[[int], None]
) -> "tuple[T, Supervisor | None]":
    """Call `spawn` so that the process it starts is bound by the policy.

    `spawn` must start a new session. Where there is a supervisor, `prepare` gets the pid at that moment, before the
    program runs, and the caller closes the supervisor.
    """
    require_sandbox()
    status = sandbox_status()
    if status.abi:
        return _spawn_on_linux(policy, status.abi, lambda: spawn(argv), prepare)
    if status.available:
        from turnout.sandbox.seatbelt import sandboxed_command

        argv = sandboxed_command(argv, policy)
    return spawn(argv), None


def _spawn_on_linux(
    policy: Policy, abi: int, spawn: Callable[[], T], prepare: Callable[[int], None]
) -> "tuple[T, Supervisor]":
    from turnout.sandbox import kernel, landlock, seccomp
    from turnout.sandbox.supervisor import Supervisor

    if policy.sockets and abi < landlock.ABI_UNIX_SOCKETS:
        raise Failure(
            ErrorCode.NO_SANDBOX,
            f"Landlock ABI {abi} cannot open {policy.sockets[0]} to a step without opening every Unix socket. "
            f"Use a kernel with ABI {landlock.ABI_UNIX_SOCKETS} or later, or reach the service over TCP.",
        )

    listener: Future[int] = Future()

    def confine() -> int:
        rules.enforce()
        kernel.drop_capabilities()
        return seccomp.install_filter(
            abi, network=policy.network, report_network=bool(policy.on_network), guard_files=bool(policy.guard)
        )

    def confine_and_spawn() -> T:
        _call_into(listener, confine)
        listener.result()  # raises, so that nothing starts half confined
        return spawn()

    # The spawning thread is in the same sandbox as the child, which could otherwise read Turnout's memory through it.
    kernel.hide_memory()
    writable = landlock.writable_paths(policy)
    with landlock.Ruleset(abi) as rules:
        rules.allow_policy(policy)
        rules.allow_process_needs(policy)
        spawned = in_new_thread(confine_and_spawn)
        supervisor = Supervisor(listener.result(), writable, policy.on_network, policy.guard)
    try:
        supervisor.wait_for_first_process(prepare)
        while policy.guard and not spawned.done():  # the new process may open a file before its program runs
            supervisor.answer_pending_call(wait_ms=1)
        return spawned.result(), supervisor
    except BaseException:
        supervisor.close()
        raise


def in_new_thread(function: Callable[[], T]) -> Future[T]:
    """Call `function` in a thread that is used for nothing else."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()
    threading.Thread(target=_call_into, args=(future, function), name="turnout-confined", daemon=True).start()
    return future


def _call_into(future: Future[T], function: Callable[[], T]) -> None:
    try:
        future.set_result(function())
    except BaseException as error:
        future.set_exception(error)


def _switched_off() -> bool:
    return os.environ.get("TURNOUT_SANDBOX") == "off"


@cache
def _probe() -> SandboxStatus:
    if sys.platform == "linux":
        return in_new_thread(_probe_linux).result()
    from turnout.sandbox.seatbelt import SANDBOX_EXEC

    if os.path.exists(SANDBOX_EXEC):
        return SandboxStatus(True, "sandbox-exec")
    return SandboxStatus(False, f"{sys.platform} has neither Landlock nor sandbox-exec")


def _probe_linux() -> SandboxStatus:
    from turnout.sandbox import kernel, landlock, seccomp, syscalls

    if os.uname().machine not in syscalls.ARCHITECTURES or sys.maxsize < 2**32:
        return SandboxStatus(False, "the sandbox needs a 64-bit Python on x86_64 or aarch64")
    try:
        abi = landlock.kernel_abi()
    except OSError as error:
        return SandboxStatus(False, f"this kernel or container does not offer Landlock ({error.strerror})")
    try:
        kernel.forbid_new_privileges()
        os.close(seccomp.install_filter(abi, network=False))
    except OSError as error:
        return SandboxStatus(False, f"this kernel or container does not offer a seccomp listener ({error.strerror})")
    return SandboxStatus(True, f"Landlock ABI {abi} with seccomp", abi)
