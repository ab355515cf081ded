"""Plans with child runs."""

import json

from support.site import output

NOTE_KEY = 'with open(DB / "keys", "a") as keys: print(os.environ["VAR_ITEM_KEY"], file=keys)\n'


def for_each(steps, id="each", **fields):
    """A batch over items.json in the workflow's folder, whose items are their own keys."""
    source = {} if any(name in fields for name in ("items_glob", "items_sql")) else {"items_file": "items.json"}
    return {"type": "for_each", "id": id, "key": "{{.}}", "steps": steps} | source | fields


def parallel(id="both", **branches):
    return {"type": "parallel", "id": id, "branches": [{"id": name, "steps": s} for name, s in branches.items()]}


def noted(folder):
    """The keys of the items that ran NOTE_KEY, in order."""
    path = folder / "db/keys"
    return path.read_text().split() if path.exists() else []


def results(run, step_id="each"):
    return json.loads(output(run, f"{step_id}/results.json"))


def statuses(run, step_id="each"):
    return {each["key"]: each["status"] for each in results(run, step_id)}
