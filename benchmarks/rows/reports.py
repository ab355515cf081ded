"""Each report over HTTP, on a workflow with a long history: a few real runs, with their rows copied over many days."""

from statistics import median

from benchmarks import model, server, workflows
from benchmarks.harness import sized
from benchmarks.results import Result
from turnout.operations.registry import all_operations

ROUTES = ["a", "b", "c", "d"]
REAL, DAYS, COPIES_A_DAY = 20, 250, sized(20, 2)
COPIES = DAYS * COPIES_A_DAY
RUNS = REAL * COPIES
NOT_TIMED = ["run_doctor", "get_comparison", "list_item_keys"]
"""The first examines the machine. The others need a comparison or a batch, and this workflow has neither."""

AMOUNTS = ["calls", "input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens", "usd", "unpriced_calls"]
SCORE = """open("context_output.json", "w").write('{"score": 1, "max_score": 2, "reasoning": "Half."}')"""


def make_runs(folder):
    steps = [workflows.switch("mode", ROUTES, "routing"), *(workflows.work(route, "end") for route in ROUTES)]
    schedule = {"id": "often", "cron_expression": "0 * * * *", "enabled": False}
    files = {
        "workflow.json": {"schedules": [schedule], "run_retention_count": RUNS},
        "evaluation/evaluation_plan.json": {"steps": [{"id": "quality"}]},
        "learnings/quality/main.py": SCORE,
    }
    flow = workflows.write(folder / "flows/busy", steps, files)
    with model.serving(), workflows.client(folder) as api:
        for route in ROUTES * (REAL // len(ROUTES)):
            run = workflows.completed(api.run(flow, route_selections={"mode": route}))
    return flow, run.run_id


def multiply(db):
    """Copy the real runs' rows many times, spread over earlier days."""
    db.execute("CREATE TEMP TABLE copies (n, days)")
    db.executemany("INSERT INTO copies VALUES (?, ?)", [(n, n % DAYS) for n in range(1, COPIES)])
    changes = {name: f"{name} - days * 86400 - n / 1000.0" for name in ("at", "created_at", "updated_at")}
    changes |= {"run_id": "printf('%05d-%s', n, run_id)", "day": "date(day, -days || ' days')"}
    copy(db, "runs", changes | {"id": "printf('%05d-%s', n, id)"})
    for table in ("events", "run_routes", "scores", "ledger"):
        copy(db, table, changes)
    scaled = ", ".join(f"{name} = {name} * iif(day = '', {COPIES}, {COPIES_A_DAY})" for name in AMOUNTS)
    db.execute(f"UPDATE ledger_totals SET {scaled}")
    copy(db, "ledger_totals", changes, f"day != '' AND n < {DAYS}")
    db.execute("""
        INSERT INTO ticks (workflow_key, schedule_id, due_at, outcome, run_ids)
        SELECT workflow_key, 'often', unixepoch() - rowid * 200, 'started', json_array(id) FROM runs""")
    db.commit()
    db.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def copy(db, table, changes, condition="true"):
    columns = [changes.get(name, name) for (name,) in db.execute("SELECT name FROM pragma_table_info(?)", [table])]
    db.execute(f"INSERT INTO {table} SELECT {', '.join(columns)} FROM copies CROSS JOIN {table} WHERE {condition}")


def requests(flow, run_id):
    """Each operation with its arguments, and a test of its result."""
    whole, run = {"workflow": flow}, {"run_id": run_id}
    route = whole | {"route": {"mode": "to-a"}}
    return [
        ("list_workflows", {}, lambda result: len(result["workflows"]) == 1),
        ("get_overview", {}, lambda result: len(result["workflows"][0]["routes"]) == len(ROUTES)),
        ("list_runs", {}, lambda result: len(result["runs"]) == 100),
        ("list_runs", whole, lambda result: len(result["runs"]) == 100),
        ("list_questions", {}, lambda result: result["questions"] == []),
        ("get_run", run, lambda result: result["status"] == "completed"),
        ("get_logs", run, lambda result: "Done." in str(result)),
        ("get_costs", whole, lambda result: result["total"]["calls"] == RUNS),
        ("get_costs", route, lambda result: result["total"]["calls"] == RUNS / len(ROUTES)),
        ("get_costs", whole | run, lambda result: result["total"]["calls"] == 1),
        ("get_evaluations", whole, lambda result: run_id in str(result)),
        ("get_evaluations", route, lambda result: "quality" in str(result)),
        ("get_activity", whole, lambda result: sum(bool(each["run"]) for each in result["routes"]) == len(ROUTES)),
        ("get_outline", whole | run, lambda result: len(result["steps"]) == 1 + len(ROUTES)),
        ("get_pulse_state", whole, lambda result: result["findings"] == []),
        ("get_schedule_history", whole, lambda result: len(result["ticks"]) == 100),
    ]


def other_reads(known, covered):
    """Every other operation that only reads records or a workflow, with those of its arguments that it must have."""
    for name, operation in all_operations().items():
        fields = operation.arguments.model_fields
        needed = [key for key, field in fields.items() if field.is_required() or key == "workflow"]
        if operation.effect == "read" and name not in {*covered, *NOT_TIMED} and known.keys() >= set(needed):
            yield name, {key: known[key] for key in needed}


def median_ms(api, operation, arguments, is_right=lambda result: True):
    _warm_up, *calls = (api.timed_ms(operation, **arguments) for _ in range(sized(8, 4)))
    assert all(is_right(result) for _, result in calls), (operation, calls[0])
    return median(ms for ms, _ in calls)


def measure(folder):
    flow, run_id = make_runs(folder)
    with workflows.records(folder) as db:
        multiply(db)
        assert db.execute("SELECT count(*) FROM runs").fetchone()[0] == RUNS
    with server.serving(folder) as api:
        reports = requests(flow, run_id)
        for operation, arguments, is_right in reports:
            work = f"`{operation}({', '.join(arguments)})` with {RUNS:,} stored runs"
            yield Result(work, median_ms(api, operation, arguments, is_right), "ms", at_most=100)
        known = {"workflow": flow, "run_id": run_id, "step_id": "a", "id": "often"}
        rest = other_reads(known, covered=[operation for operation, *_ in reports])
        times = {operation: median_ms(api, operation, arguments) for operation, arguments in rest}
        slowest = max(times, key=times.get)
        yield Result(f"… `{slowest}`, the slowest of the {len(times)} other reads", times[slowest], "ms", at_most=100)
