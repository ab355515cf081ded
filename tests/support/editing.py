"""Making edits in tests, as a person or as an agent."""

import asyncio
import json

import pytest

from turnout.cluster import caller_runner
from turnout.errors import Refusal
from turnout.operations.context import Context
from turnout.operations.principal import Principal
from turnout.operations.registry import find
from turnout.store.home import Home


class Editor:
    """`editor.add_regular_step(id="a")` calls that operation on one workflow, with a reason."""

    def __init__(self, site, folder, *, person=True, may_run=True, **context):
        self.folder = folder
        home = Home(site.home)
        principal = Principal.admin("tester") if person else Principal.agent("tester", may_operate=may_run)
        self.ctx = Context(home, principal, caller_runner(home), **context)

    def __getattr__(self, name):
        operation = find(name)
        given = {"workflow": self.folder, "reason": "Because"}
        given = {key: value for key, value in given.items() if key in operation.arguments.model_fields}
        return lambda **arguments: asyncio.run(operation.call(self.ctx, given | arguments))

    def refused(self, name, code, /, **arguments):
        """The message, once it is clear that nothing was written."""
        before = self.contents()
        with pytest.raises(Refusal) as caught:
            getattr(self, name)(**arguments)
        assert caught.value.code == code, caught.value.message
        assert self.contents() == before
        return caught.value.message

    def contents(self):
        files = (path for path in self.folder.rglob("*") if path.is_file() and path.parent.name != ".turnout")
        return {path: path.read_bytes() for path in files}

    def read(self, name="planning/plan.json"):
        return json.loads((self.folder / name).read_bytes())

    def steps(self):
        return {step["id"]: step for step in self.read()["steps"]}


def batch(operation, **arguments):
    return {"operation": operation, "arguments": arguments}


def routes(**targets):
    return [{"route_id": name, "next_step_id": target} for name, target in targets.items()]
