from concurrent.futures import ThreadPoolExecutor

from support.site import BLOCK, eventually, release, script, trail
from turnout import Refusal

ASK = {"type": "human_input", "id": "ask", "question": "Which?"}


def test_a_sub_agents_question_is_answered_while_its_sibling_works(site):
    code = "from turnout_step import *\nresults = call_routes([Task('cut'), Task('slow')])\n"
    cut = script("cut", code="if (DB / 'trail').read_text().count('cut') == 1:\n    " + BLOCK)
    routes = [{"route_id": each["id"], "sub_agent_step": each} for each in (cut, script("slow", code=BLOCK))]
    configs = {"slow": {"idempotent": True}, "lead": {"idempotent": True}}
    flow = site.workflow([script("lead", code=code, predefined_routes=routes)], configs=configs)
    process = site.start("run", flow)
    eventually(lambda: {"cut", "slow"} <= set(trail(flow)))
    run_id = site.crash(process)
    process = site.start("resume", run_id)
    [question] = eventually(lambda: site.api.questions().questions)
    assert site.api.answer(question.id, "retry").status == "running"
    eventually(lambda: trail(flow).count("cut") == 2)
    release(flow)
    assert process.wait() == 0


def test_of_many_answers_at_once_one_wins_and_the_rest_are_told_which(site):
    flow = site.workflow([ASK, script("after")])
    [question] = site.api.run(flow).questions

    def answer(value):
        try:
            return site.api.answer(question.id, value).status
        except Refusal as refusal:
            return refusal.message

    outcomes = dict(zip("abcdef", ThreadPoolExecutor(6).map(answer, "abcdef"), strict=True))
    [winner] = [value for value, outcome in outcomes.items() if outcome == "completed"]
    assert all(f'answered "{winner}" by python' in outcomes[value] for value in outcomes.keys() - {winner})
    assert trail(flow) == ["after"]
