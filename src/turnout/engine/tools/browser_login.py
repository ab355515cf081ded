"""Opens a browser window in which a person signs in. Only the person drives it, so it is not sandboxed."""

import os
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from mcp import StdioServerParameters, stdio_client

from turnout.agents.mcp.connection import Connection, Server
from turnout.engine.environment.programs import PLAYWRIGHT_MCP, chromium_with_windows, npm_program
from turnout.engine.tools.browser import TIMEOUT_SECONDS
from turnout.error_codes import ErrorCode
from turnout.errors import Failure, Refusal
from turnout.sandbox.environment import inherited_environment
from turnout.store.masking import Mask

_DESKTOP_VARIABLES = ("DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS")


async def sign_in(url: str, until_done: Callable[[], Awaitable[object]]) -> str:
    """Show `url` in a new, empty profile, wait for the person, and return the browser's storage state."""
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        raise Refusal(
            ErrorCode.BROWSER_ERROR,
            "There is no screen for a window. On a computer that has one, run `npx playwright open "
            f"--save-storage=state.json {url}`, and then import that file here with --storage-state state.json",
        )
    options = ["--isolated", "--caps=storage", "--snapshot-mode=none", f"--executable-path={chromium_with_windows()}"]
    options += ["--no-sandbox"] if os.geteuid() == 0 else []  # without which Chromium refuses to run as root
    with TemporaryDirectory(prefix="turnout-login-") as folder:
        program = StdioServerParameters(
            command=str(npm_program(PLAYWRIGHT_MCP)),
            args=options,
            env=inherited_environment(_DESKTOP_VARIABLES),
            cwd=folder,
        )
        browser = Connection(Server("browser", TIMEOUT_SECONDS, lambda _: stdio_client(program)), Mask({}))
        try:
            await browser.call("browser_navigate", {"url": url})
            await until_done()
            await browser.call("browser_storage_state", {"filename": "state.json"})
        except Failure as error:
            raise Refusal(ErrorCode.BROWSER_ERROR, f"Nothing was stored. {error.message}") from None
        finally:
            await browser.close()
        return Path(folder, "state.json").read_text("utf-8")
