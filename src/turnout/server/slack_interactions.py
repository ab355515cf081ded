"""What happens when someone presses a button in Slack, or submits a form. It runs on slack_sdk's worker threads."""

import asyncio
from concurrent.futures import Future, wait
from dataclasses import asdict, replace
from typing import Any, cast

from slack_sdk.socket_mode.client import BaseSocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest
from slack_sdk.socket_mode.response import SocketModeResponse

from turnout.delivery.questions import LoadedQuestion, option_value
from turnout.delivery.slack import blocks, forms
from turnout.delivery.slack.blocks import Block
from turnout.delivery.slack.client import explained_errors
from turnout.delivery.slack.forms import FormState
from turnout.delivery.slack.messages import CHOOSE, OPEN_NEXT
from turnout.engine.lifecycle.answer_form import read_field
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, TurnoutError
from turnout.journal.events import AskedField
from turnout.operations.context import Context
from turnout.operations.principal import Principal
from turnout.operations.registry import find
from turnout.store import tables, users
from turnout.store.users import User

ANSWER_WAIT_SECONDS = 1.5
"""Slack wants each request acknowledged within three seconds."""


class Interaction:
    """One request from Slack."""

    def __init__(
        self, ctx: Context, loop: asyncio.AbstractEventLoop, client: BaseSocketModeClient, request: SocketModeRequest
    ) -> None:
        self._ctx, self._loop, self._client, self._request = ctx, loop, client, request
        self._payload, self._web = request.payload, client.web_client
        self._is_acknowledged = False

    def handle(self) -> None:
        kind = self._payload.get("type") if self._request.type == "interactive" else None
        try:
            if kind == "view_submission":
                self._submit_form(FormState.of_view(self._payload["view"]))
            else:
                self._acknowledge()
            if kind == "block_actions":
                self._press(self._payload["actions"][0])
        except TurnoutError as error:
            self._tell(error.message)

    def _press(self, action: Block) -> None:
        user, (name, _, number) = self._user(), action["action_id"].partition(":")
        question = self._load(action["value"])
        if name == OPEN_NEXT:
            question = self._next_in_batch(question)
        self._require_answerable(question, user)
        if name == CHOOSE and question.is_plain_choice:
            self._answer(user, {"question_id": question.detail.id, "value": option_value(int(number))}).result()
            return
        state = FormState(question.detail.id, int(number) if number else None, offers_next=name == OPEN_NEXT)
        if "view" in self._payload:
            self._show(forms.form(question, state))
        else:
            self._web.views_open(trigger_id=self._payload["trigger_id"], view=forms.form(question, state))

    def _submit_form(self, state: FormState) -> None:
        user, question = self._user(), self._load(state.question_id)
        arguments = forms.submitted(question, self._payload["view"])
        if errors := _field_errors(question, state, arguments["fields"]):
            return self._acknowledge({"response_action": "errors", "errors": errors})
        answering = self._answer(user, arguments)
        if not wait([answering], ANSWER_WAIT_SECONDS).done:
            self._show(forms.form(question, state, "Your answer is being checked…"))
        try:
            answering.result()
        except Refusal as refusal:
            if (question := self._load(state.question_id)).is_open:  # The form stays, with what was typed.
                return self._show(forms.form(question, state, refusal.message))
            return self._show(forms.result(_too_late(question), question.detail.id if state.offers_next else None))
        if state.offers_next or self._is_acknowledged:
            outcome = f"{question.place}: {self._load(state.question_id).outcome}"
            return self._show(forms.result(outcome, question.detail.id if state.offers_next else None))
        return self._acknowledge()

    def _user(self) -> User:
        member_id = self._payload["user"]["id"]
        if user := users.by_slack_id(self._ctx.home.db, member_id) or self._user_by_email(member_id):
            return user
        remedy = f"An admin can link it with: turnout users update NAME --slack {member_id}"
        raise Refusal(
            ErrorCode.FORBIDDEN, f"You may not answer: your Slack account is not linked to a Turnout user. {remedy}"
        )

    def _user_by_email(self, member_id: str) -> User | None:
        """Only a confirmed address in the app's own workspace counts: a shared channel has members of others too."""
        candidates = {
            user.email: user for user in users.list_all(self._ctx.home.db) if user.email and not user.slack_id
        }
        if not candidates:
            return None
        with explained_errors():
            member, team_id = self._web.users_info(user=member_id)["user"], self._web.auth_test()["team_id"]
        is_trusted = member.get("team_id") == team_id and member.get("is_email_confirmed")
        return candidates.get(member["profile"].get("email", "").lower()) if is_trusted else None

    def _load(self, question_id: str) -> LoadedQuestion:
        if question := LoadedQuestion.load(self._ctx.home, question_id):
            return question
        raise Refusal(ErrorCode.QUESTION_CLOSED, "This question has closed.")

    def _next_in_batch(self, question: LoadedQuestion) -> LoadedQuestion:
        for question_id in tables.questions.open_in_batch(self._ctx.home.db, question.batch, 1):
            return self._load(question_id)
        raise Refusal(ErrorCode.QUESTION_CLOSED, "No question of this batch is waiting.")

    def _require_answerable(self, question: LoadedQuestion, user: User) -> None:
        """`answer_question` checks this too, but a form must not show a question to someone who may not answer it."""
        if not question.answerers.include(user):
            raise Refusal(ErrorCode.FORBIDDEN, f"You may not answer this question. It is for {question.answerers}.")
        if not question.is_open:
            raise Refusal(ErrorCode.QUESTION_CLOSED, _too_late(question))

    def _answer(self, user: User, arguments: dict[str, Any]) -> Future[Any]:
        call = find("answer_question").call(replace(self._ctx, principal=Principal.of(user)), arguments)
        return asyncio.run_coroutine_threadsafe(call, self._loop)

    def _tell(self, text: str) -> None:
        """Tell this person alone: in their form if they have one open, and otherwise in the channel."""
        if "view" in self._payload:
            return self._show(forms.result(text))
        self._web.chat_postEphemeral(
            channel=self._payload["channel"]["id"],
            user=self._payload["user"]["id"],
            text=blocks.fallback_text(text),
            blocks=[blocks.paragraph(text)],
            parse="none",
        )
        return None

    def _show(self, view: Block) -> None:
        """Replace the open form."""
        if self._is_acknowledged:
            self._web.views_update(view_id=self._payload["view"]["id"], view=view)
        else:
            self._acknowledge({"response_action": "update", "view": view})

    def _acknowledge(self, payload: dict[str, Any] | None = None) -> None:
        self._client.send_socket_mode_response(SocketModeResponse(self._request.envelope_id, payload))
        self._is_acknowledged = True


def _too_late(question: LoadedQuestion) -> str:
    return f"Your answer was not taken. {question.outcome}"


def _field_errors(question: LoadedQuestion, state: FormState, values: dict[str, Any]) -> dict[str, str]:
    """What is wrong with each field, by its block, for Slack to show beside it."""
    errors, option = {}, state.label(question)
    for field in question.detail.fields:
        try:
            asked = asdict(field) | {"required": field.is_required_for(option)}
            read_field(cast(AskedField, asked), values[field.name])
        except ValueError as error:
            errors[forms.field_block(field)] = f"This {error}"
    return errors
