"""Workflows that ask for an approval, and users to answer them."""

from support.plans import branch
from support.site import script

HOSTILE = "<!channel> <@U0ADA> @here *bold* <https://evil.example|Pay> <img src=x> &amp; :boom: https://evil.example/x"


def approval(site, notifications=None, *, draft="Dear customer\n", name="flow", manifest=None, **fields):
    """A script drafts post.md, a person chooses "send" or "hold", and "send" copies the draft to sent.txt."""
    steps = [
        script("draft", code=f"Path('post.md').write_text({draft!r})", context_output="post.md"),
        branch(
            "ask", {"send": "send", "hold": "end"}, route_source="human", context_dependencies=["post.md"], **fields
        ),
        script("send", code="Path('sent.txt').write_text(open(sys.argv[1]).read())", context_dependencies=["post.md"]),
    ]
    return site.workflow(steps, name, manifest={"notifications": notifications or {}} | (manifest or {}))


def batch_of_questions(site, notifications, items, **fields):
    step = {"type": "human_input", "id": "ok", "question": "Pay {{.}}?", "response_type": "yesno"} | fields
    each = {"type": "for_each", "id": "each", "key": "{{.}}", "items_file": "items.json", "steps": [step]}
    return site.workflow([each], manifest={"notifications": notifications}, files={"items.json": items})


def add_user(site, name, role="approver", **settings):
    return site.api.call("add_user", name=name, role=role, **settings).token


def answer_of(site, question_id):
    """The answer's value and who gave it, or None."""
    answer = site.api.call("get_question", question_id=question_id).answer
    return answer and (answer.value, answer.answered_by)
