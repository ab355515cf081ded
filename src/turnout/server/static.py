"""The console's own files. They hold no data, so they are served before sign-in."""

from pathlib import Path

from starlette.responses import FileResponse, HTMLResponse, Response

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.server.responses import error_reply

CONSOLE = Path(__file__).with_name("console")

POLICY = (
    "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'"
)
HOW_TO_GET_IT = "This copy of Turnout was built without its console. Install Node.js, and then Turnout again."

_PLAIN_PAGE = f"""<!doctype html>
<html lang="en">
<title>Turnout</title>
<h1>Turnout is running</h1>
<p>{HOW_TO_GET_IT} In a checkout, run <code>make setup</code>.</p>
<p>The API works without it, and is described at <code>/api/openapi.json</code>.</p>
</html>
"""


def has_console() -> bool:
    return (CONSOLE / "index.html").is_file()


def console_page(path: str) -> Response:
    """Serve one of the console's files. Any other path gets index.html, where the console routes it."""
    if not has_console():
        return HTMLResponse(_PLAIN_PAGE)
    files = {file.relative_to(CONSOLE).as_posix() for file in CONSOLE.rglob("*") if file.is_file()}
    if path.startswith("assets/"):
        if path not in files:
            return error_reply(Refusal(ErrorCode.NOT_FOUND, f'The console has no "{path}". Reload the page.'))
        caching = "max-age=31536000, immutable"  # their names change with their contents
    else:
        caching = "no-cache"
    headers = {"Content-Security-Policy": POLICY, "Cache-Control": caching}
    return FileResponse(CONSOLE / (path if path in files else "index.html"), headers=headers)
