from support.site import script, trail


def test_a_bug_fails_the_run_with_its_traceback_and_the_run_can_be_resumed(site, monkeypatch):
    flow = site.workflow([script("first"), {"type": "human_input", "id": "ask", "question": "Which?"}])
    with monkeypatch.context() as patch:
        patch.setattr("turnout.engine.executors.visits.run_human_input", lambda _: 1 / 0)
        run = site.api.run(flow)
    assert (run.status, run.error.code) == ("failed", "internal-error")
    assert "in <lambda>" in site.json("logs", run.run_id)["traceback"]
    assert (site.api.resume(run.run_id).status, trail(flow)) == ("waiting", ["first"])
