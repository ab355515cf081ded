"""Makes the pictures in docs/images/. Run it with `make screenshots`."""

import shutil
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import expect, sync_playwright

from support import model as stand_in
from support.console import Console, environment
from support.office import furnish
from support.server import Server
from support.site import Site

IMAGES = Path(__file__).parents[2] / "docs/images"


def shoot(console, path, name, width, height):
    console.page.set_viewport_size({"width": width, "height": height})
    console.open(path).wait_for_load_state("networkidle")
    console.page.screenshot(path=IMAGES / name)


def main():
    expect.set_options(timeout=30_000)
    with TemporaryDirectory() as root, closing(Site(Path(root))) as site, stand_in.serving() as model:
        server = Server(site, env=environment(site, model))
        office = furnish(site, server, model)
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            console = Console(browser, site, server, model, device_scale_factor=1.5)
            shoot(console, f"/workflows/{office.desk}", "canvas.png", 1860, 1220)
            shoot(console, "/", "home.png", 1440, 620)


if __name__ == "__main__":
    main()
