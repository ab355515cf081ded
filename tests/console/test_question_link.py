"""A personal link, opened on a phone that is not signed in."""

import re

from playwright.sync_api import expect

from support.console import PHONE
from support.questions import add_user, answer_of, approval
from support.server import Server
from support.services import free_port
from support.site import output


def test_a_personal_link_shows_and_answers_its_question_with_no_sign_in(site, browser, hook, monkeypatch):
    port = free_port()
    monkeypatch.setenv("TURNOUT_PUBLIC_URL", f"http://127.0.0.1:{port}")
    add_user(site, "ada", notify=hook.url)
    run = site.api.run(approval(site, editable=["post.md"]))
    server, [link] = Server(site, "--port", port), re.findall(r"http://\S+", hook.posts[0]["message"])

    with browser.new_context(viewport=PHONE) as context:
        page = context.new_page()
        page.goto(link[:-1])
        expect(page.get_by_text("This link is incomplete or no longer valid")).to_be_visible()
        page.get_by_role("link", name="Sign in to Turnout").click()
        expect(page.get_by_role("button", name="Sign in")).to_be_visible()

        page.goto(link)
        expect(page.get_by_label("Text of post.md")).to_have_value("Dear customer\n")
        assert answer_of(site, run.questions[0].id) is None
        page.get_by_label("Text of post.md").fill("Kinder words")
        page.get_by_role("button", name="Send").click()
        expect(page.get_by_role("article").get_by_role("status")).to_contain_text("ada")

    server.until(run.run_id, "completed")
    assert output(run, "send/sent.txt") == "Kinder words"
