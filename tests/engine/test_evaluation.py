import pytest

from support.plans import ask, branch, routing
from support.site import BLOCK, eventually, release, save, script, trail, writes

STEPS = [
    routing("mode", ["a", "b"]),
    branch("a", {"x": "end", "y": "end"}, default_route_id="x"),
    branch("b", {"x": "end", "y": "end"}, default_route_id="x"),
]
COPY_SCORE = 'Path("context_output.json").write_text((DB / "score").read_text())'


def judge(id="judge", code=COPY_SCORE, routes=()):
    gates = [{"routing_step_id": "mode", "route_ids": list(routes)}] if routes else None
    return {"id": id, "code": script(id, code=code)["code"], "applies_to_routes": gates}


def scored(site, flow, mode, score):
    save(flow / "db/score", {"score": score, "max_score": 10} if isinstance(score, int) else score)
    return site.api.run(flow, route_selections={"mode": mode})


def test_an_evaluator_reads_the_run_that_it_scores(site):
    code = """
score = json.loads(Path(os.environ["TARGET_RUN_PATH"], "work/out.json").read_text())
json.dump({"score": score, "max_score": 10, "reasoning": "Counted."}, open("context_output.json", "w"))"""
    run = site.api.run(site.workflow([script("work", code=writes("out.json", 7))], evaluation=[judge(code=code)]))
    assert [vars(score) for score in run.evaluation] == [
        {"step_id": "judge", "status": "scored", "score": 7, "max_score": 10, "reasoning": "Counted."}
    ]
    assert [visit.step_id for visit in run.steps] == ["work"]


def test_a_failed_run_is_not_evaluated(site):
    flow = site.workflow([script("work", code="sys.exit(1)")], evaluation=[judge()])
    assert (site.api.run(flow).evaluation, trail(flow)) == ([], ["work"])


@pytest.mark.parametrize(
    "written",
    [
        "not json",
        "[8]",
        '{"score": 8}',
        '{"score": "8", "max_score": 10}',
        '{"score": true, "max_score": 10}',
        '{"score": 11, "max_score": 10}',
        '{"score": -1, "max_score": 10}',
        '{"score": 0, "max_score": 0}',
        '{"score": NaN, "max_score": 10}',
        '{"score": 1, "max_score": 1e999}',
    ],
)
def test_anything_but_a_sound_score_fails_that_evaluator_alone(site, written):
    sound = judge("sound", writes("context_output.json", {"score": 0, "max_score": 1}))
    run = scored(site, site.workflow(STEPS, evaluation=[judge(), sound]), "a", written)
    assert run.status == "completed"
    assert [(score.status, score.score) for score in run.evaluation] == [("failed", None), ("scored", 0)]
    assert "context_output.json" in run.evaluation[0].reasoning


def test_a_crash_repeats_no_evaluator_that_has_scored(site):
    mark = writes("context_output.json", {"score": 1, "max_score": 1})
    evaluation = [judge("first", mark), judge("second", BLOCK + mark)]
    flow = site.workflow([script("work")], evaluation=evaluation, configs={"second": {"idempotent": True}})
    process = site.start("run", flow)
    eventually(lambda: "second" in trail(flow))
    run_id = site.crash(process)
    release(flow)
    assert [score.status for score in site.api.resume(run_id).evaluation] == ["scored", "scored"]
    assert trail(flow) == ["work", "first", "second", "second"]


def test_trends_are_per_route_and_count_neither_skipped_nor_failed(site):
    flow = site.workflow(STEPS, evaluation=[judge(routes=["a"])])
    for mode, score in [("a", 8), ("b", 1), ("a", "broken"), ("a", 4)]:
        scored(site, flow, mode, score)
    [a], [b] = (route.steps for route in site.api.call("get_evaluations", workflow=flow).routes)
    assert (a.scored, a.failed, a.skipped) == (2, 1, 0)
    assert (a.latest, a.mean, a.change) == pytest.approx((0.4, 0.6, -0.4))
    assert [score.score for score in a.scores] == [8, None, 4]
    assert (b.skipped, b.latest, b.mean, b.change) == (1, None, None, None)
    gates = [vars(gate) for trend in (a, b) for gate in trend.scores[0].applies_to_routes]
    assert gates == [{"routing_step_id": "mode", "route_id": "a", "taken": taken} for taken in (True, False)]
    row = site.cli("evals", flow, "--route", "mode=a").stdout.splitlines()[1:]
    assert [line.split() for line in row] == [["mode=a", "judge", "40%", "60%", "-40%", "2", "0", "1", "▇!▄"]]


def test_the_limit_is_for_each_route(site):
    flow = site.workflow(STEPS, evaluation=[judge()])
    for mode, score in [("b", 1), ("a", 2), ("a", 3)]:
        scored(site, flow, mode, score)
    routes = site.api.call("get_evaluations", workflow=flow, limit=1).routes
    assert [[score.score for score in route.steps[0].scores] for route in routes] == [[3], [1]]


def test_a_trend_shows_neither_a_gain_after_a_fall_nor_an_old_score_as_the_latest(site):
    flow = site.workflow(STEPS, evaluation=[judge()])

    def trend(**options):
        return site.api.call("get_evaluations", workflow=flow, route={"mode": "a"}, **options).routes[0].steps[0]

    for score in (1, 1, 1, 9, 9, 3, 2):
        scored(site, flow, "a", score)
    assert (trend().latest, trend().change) == pytest.approx((0.2, 0.2 - 0.46))

    site.workflow([STEPS[0], branch("a", {"x": "end", "y": "end"}), STEPS[2]], evaluation=[judge()])
    assert [scored(site, flow, "a", 5).status for _ in range(2)] == ["failed"] * 2
    assert [each.score for each in trend(limit=2).scores] == [3, 2]

    site.workflow(STEPS, evaluation=[judge()])
    scored(site, flow, "a", "broken")
    assert (trend().latest, trend().change, trend().failed_in_a_row) == (None, None, 1)


def test_an_evaluator_of_another_route_needs_no_model_for_an_answer_or_a_fork(site, model, monkeypatch):
    by_file = script("classify", code=writes("route_selection.json", {"select_route": "a"}))
    router = routing("mode", ["a", "b"], route_source_file="route_selection.json")
    steps = [by_file | {"context_output": "route_selection.json"}, router, ask("a", next_step_id="send"), STEPS[2]]
    gates = [{"routing_step_id": "mode", "route_ids": ["b"]}]
    evaluator = {"id": "judge", "description": "Score it.", "applies_to_routes": gates}
    waiting = site.api.run(site.workflow([*steps, script("send")], evaluation=[evaluator]))
    monkeypatch.delenv("TURNOUT_MODEL")
    assert site.api.answer(waiting.questions[0].id, "Send").status == "completed"
    assert site.api.call("fork_run", run_id=waiting.run_id, from_step_id="send").status == "completed"
