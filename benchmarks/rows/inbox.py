"""A batch whose items all wait for people: what that holds, and how fast the pages open."""

from statistics import median

from benchmarks import workflows
from benchmarks.harness import sized, wait_for
from benchmarks.results import Result
from benchmarks.server import serving

ITEMS = sized(10_000, 500)
ASK = {"type": "human_input", "id": "ask", "question": "Pay invoice {{.}}?", "response_type": "yesno"}
BATCH = {"type": "for_each", "id": "invoices", "items_file": "items.json", "max_concurrent": 50, "steps": [ASK]}
READS = {"The inbox's read": ("list_questions", {"limit": 20}), "… the list of runs": ("list_runs", {"limit": 25})}


def measure(folder):
    workflows.write(folder / "flows/batch", [BATCH], {"items.json": str(list(range(ITEMS)))})
    with serving(folder) as server:
        processes = len(server.process.children(recursive=True))
        server.call("run_full_workflow", workflow="batch")
        wait_for(lambda: server.call("list_runs", status="waiting")["runs"], seconds=300)
        assert server.call("list_questions", limit=0)["total"] == ITEMS
        held = len(server.process.children(recursive=True)) - processes
        yield Result(f"Processes for {ITEMS:,} items that wait for people", held, "", at_most=0)
        for title, (name, arguments) in READS.items():
            ms = median(server.timed_ms(name, **arguments)[0] for _ in range(5))
            yield Result(f"{title}, with those questions open", ms, "ms", at_most=200)
