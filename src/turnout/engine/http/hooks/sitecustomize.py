"""Runs at the start of a script's interpreter, and hooks each HTTP client as the script imports it.

It imports nothing that Python has not loaded already, so a script with no HTTP client does not pay for one. It may run
on another Python than Turnout's, and cannot import Turnout.
"""

import os
import sys

CLIENTS = ("http.client", "httpcore", "httpcore2", "aiohttp")
FOLDER = os.path.dirname(__file__)


class ImportWatcher:
    """An import finder that finds nothing itself, but calls `hook` after a client's module has been executed."""

    def __init__(self, mode, descriptor):
        status = os.fstat(descriptor)
        self.channel = (descriptor, status.st_dev, status.st_ino)
        self.mode = mode
        self.hooks = None

    def find_spec(self, name, path=None, target=None):
        if name not in CLIENTS:
            return None
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec and spec.origin and spec.origin.endswith(".py"):
            execute = spec.loader.exec_module

            def execute_and_hook(module):
                execute(module)
                if module.__name__ == name:
                    self.hook(module)

            spec.loader.exec_module = execute_and_hook
        return spec

    def hook(self, module):
        if self.hooks is None:
            from importlib.machinery import SourceFileLoader

            hooks = type(sys)(f"turnout_http_{self.mode}")
            SourceFileLoader(hooks.__name__, os.path.join(FOLDER, f"{self.mode}.py")).exec_module(hooks)
            hooks.CHANNEL, self.hooks = self.channel, hooks
        self.hooks.HOOKS[module.__name__](module)


def leave_no_trace():
    """The script and its subprocesses get the environment and the sitecustomize that they would have had."""
    sys.path[:] = [entry for entry in sys.path if entry != FOLDER]
    if others := os.environ.pop("PYTHONPATH").partition(os.pathsep)[2]:
        os.environ["PYTHONPATH"] = others
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = this


def watch_imports():
    mode, descriptor = os.environ.pop("TURNOUT_HTTP").split(":")
    os.set_inheritable(int(descriptor), False)
    sys.meta_path.insert(0, watcher := ImportWatcher(mode, int(descriptor)))
    for name in CLIENTS:
        if name in sys.modules:
            watcher.hook(sys.modules[name])


watch_imports()
leave_no_trace()
