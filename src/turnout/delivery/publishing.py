"""Publishing static pages. Each target has its own folder at each destination, and nothing else there is touched."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

from turnout.delivery import rendering
from turnout.delivery.concurrency import in_thread, named_lock
from turnout.delivery.destinations import Destination, content_type, pages_folder, write_to_each
from turnout.delivery.stages import Outcome, combined
from turnout.engine.data.contents import files_in, left_out_note, masked_file, read_whole, why
from turnout.error_codes import ErrorCode
from turnout.errors import Failure, Refusal
from turnout.store import notifications
from turnout.store.digests import Content, Digest, Fact
from turnout.store.home import Home
from turnout.workflow.definition import Workflow
from turnout.workflow.delivery import Target

BRANCH = "turnout-pages"
REPORTS = "db/reports"
LISTING = ".turnout-pages.json"
MAX_BYTES = 256 * 2**20

C = TypeVar("C", bound=Content)


class Pages:
    """The files of one target, masked as they are added."""

    def __init__(self, home: Home) -> None:
        self._mask = home.secrets.mask()
        self.files: dict[str, bytes] = {}
        self.left_out: dict[str, str] = {}

    def add(self, name: str, data: bytes) -> None:
        try:
            self.files[self._mask(name)] = masked_file(self._mask, data)
        except Failure as error:
            self.left_out[name] = error.message


async def publish(home: Home, workflow: Workflow, key: str, target: Target, pages: Callable[[], Pages]) -> Outcome:
    """Write a target's pages to each destination. `pages` is called on a worker thread to build them."""
    if target not in workflow.manifest.publish.targets:
        return Outcome("skipped", f'publish.targets does not list "{target}".')
    async with named_lock(home, f"publish-{key}"):
        return await in_thread(lambda: _publish(home, workflow, key, target, pages()))


def _publish(home: Home, workflow: Workflow, key: str, target: Target, pages: Pages) -> Outcome:
    def write(destination: Destination, label: str) -> Outcome:
        folder = f"{_folder_at(destination, workflow, key)}/{target}"
        _mirror(destination / folder, pages.files)
        return Outcome("completed", f"Published to {label.rstrip('/')}{' in ' if 'git+' in label else '/'}{folder}.")

    destinations = workflow.manifest.publish.destinations or [str(home.path / "published")]
    outcome = combined(write_to_each(home, workflow, destinations, BRANCH, write))
    if pages.left_out and outcome.status != "failed":
        return Outcome("partial", f"{outcome.reason} {left_out_note(pages.left_out)}")
    return outcome


def _folder_at(destination: Destination, workflow: Workflow, key: str) -> str:
    """The workflow's folder at a destination. A renamed workflow keeps its old one, so that links go on working."""
    usual = pages_folder(workflow, key)
    existing = sorted(name for name in destination.folders() if name.endswith(usual[usual.rindex("-") :]))
    return usual if usual in existing or not existing else existing[0]


def _mirror(destination: Destination, files: Mapping[str, bytes]) -> None:
    """Write what has changed, and take down what is gone."""
    present = destination.names()
    before: dict[str, str] = {}
    with suppress(ValueError):  # a damaged listing only means that everything is written again
        before = json.loads(destination.read(LISTING)) if LISTING in present else {}
    hashes = {name: f"{sha256(data).hexdigest()} {content_type(name)}" for name, data in files.items()}
    # This removes the listing too, so after a crash every page is written again and none stays wrong.
    for name in sorted(present - files.keys()):
        destination.remove(name)
    for name in sorted(files, key=lambda name: name == "index.html"):
        if name not in present or before.get(name) != hashes[name]:
            destination.write(name, files[name])
    destination.write(LISTING, json.dumps(hashes).encode())


def report_pages(home: Home, workflow: Workflow, key: str, digest: Digest) -> Pages:
    """The workflow's db/reports/, and an index with this run's summary and each other route's latest status."""
    pages = Pages(home)
    for name, data in _reports(workflow.folder, pages.left_out):
        pages.add(name.removeprefix("db/"), data)
    taken = {entry.route for entry in digest.routes}
    others = [
        replace(update.entry, fields=[Fact("As of", f"{update.at:%Y-%m-%d %H:%M} UTC"), *update.entry.fields])
        for route, update in notifications.latest_by_route(home.db, key, "run").items()
        if route not in taken
    ]
    summary = notifications.masked(home, replace(digest, routes=[*digest.routes, *others]))
    summary = replace(_without_links(summary), routes=[_without_links(entry) for entry in summary.routes])
    links = "".join(f"<li>{rendering.anchor(quote(name, errors='replace'), name)}</li>" for name in pages.files)
    body = rendering.as_html(summary) + (f"\n<h2>Reports</h2><ul>{links}</ul>" if links else "")
    pages.add("index.html", rendering.page(summary.title, body).encode())
    return pages


def _without_links(content: C) -> C:
    """Remove the links to output files, since paths on this machine are of no use to the reader of a page."""
    return replace(content, sections=[replace(section, links=[]) for section in content.sections])


def _reports(folder: Path, left_out: dict[str, str]) -> Iterator[tuple[str, bytes]]:
    total = 0
    try:
        names = list(files_in(folder, REPORTS))
    except (Failure, OSError) as error:
        names, left_out[REPORTS] = [], why(error)
    for name in names:
        try:
            data = read_whole(folder / name)
        except (Failure, OSError) as error:
            left_out[name] = why(error)
            continue
        if (total := total + len(data)) > MAX_BYTES:
            raise Refusal(
                ErrorCode.TOO_LARGE, f"{REPORTS} holds more than {MAX_BYTES >> 20} MB. Move data to db/assets/."
            )
        yield name, data
