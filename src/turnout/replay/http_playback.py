"""Answering a replayed script's HTTP requests from the recording, and judging what it sends."""

import re
import threading
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from urllib.parse import unquote, unquote_to_bytes

from turnout.engine.context import StepContext
from turnout.engine.http.exchanges import CONNECT, Exchange, header
from turnout.engine.http.redaction import Redactor
from turnout.replay.case import Case
from turnout.replay.differences import first_change
from turnout.replay.verdict import Verdict
from turnout.workflow.steps import Step

_BOUNDARY = re.compile(r'boundary="?([^";]+)')
_BEFORE_PATH = re.compile(r"(?:\w+://)?[^/?]*")
_SECRET = re.compile(r"\[secret:(\w+)\]")


class RecordedHttp:
    """The recorded exchanges of one visit. Each answers one request."""

    def __init__(self, verdict: Verdict, ctx: StepContext[Step], good_cases: Sequence[Case]) -> None:
        self._verdict, self._visit, self._values = verdict, ctx.visit, verdict.volatile
        self._name = verdict.normalizer.name(ctx.visit)
        self._redact = Redactor(lambda text: ctx.journal.mask(text))
        self._unused = {each.number: each for each in verdict.case.exchanges(self._name) if each.method != CONNECT}
        self._by_url: defaultdict[tuple[str, bytes], list[Exchange]] = defaultdict(list)
        for each in self._unused.values():
            self._by_url[each.method, _url(each)].append(each)
        recorded = verdict.recorded(ctx.visit)
        self._good_cases = good_cases if recorded is None or recorded.ending.code else ()
        self._lock = threading.Lock()
        self.answered: list[Exchange] = []
        """What the script sent, with the response that it got."""

    def respond(self, request: Exchange) -> Exchange | None:
        with self._lock:
            normalizer = self._verdict.normalizer
            request = normalizer.normalize_exchange(self._redact(request))
            if recorded := self._take(request):
                self._judge(request, recorded)
            elif not (recorded := self._borrow(request)):
                self._verdict.doubt(self._visit, f"made a request that was not recorded: {_title(request)}")
                return None
            sent = {name: getattr(request, name) for name in ("url", "request_headers", "request_body")}
            self.answered.append(normalizer.localize_exchange(replace(recorded, number=len(self.answered) + 1, **sent)))
            return None if recorded.gap else self.answered[-1]

    def finish(self) -> None:
        """Call this when the script has ended, to report the writes that it left out."""
        if not self._verdict.went_live:
            dropped = (each for each in self._unused.values() if each.is_write)
            differences = [f'Step "{self._name}" did not send {_title(each)}.' for each in dropped]
            self._verdict.unsent[self._visit.number] = differences

    def _take(self, request: Exchange) -> Exchange | None:
        """The first with this method and URL. One with the same body comes first, since threads send in any order."""
        same_url = [each for each in self._by_url[request.method, _url(request)] if each.number in self._unused]
        same_body = (each for each in same_url if each.request_body == request.request_body)
        others = (each for each in self._unused.values() if each.method == request.method)
        for each in [*next(([found] for found in same_body), same_url)] or others:
            if self._values.same(self._place(each, "url"), _url(each), _url(request)):
                return self._unused.pop(each.number)
        return None

    def _judge(self, request: Exchange, recorded: Exchange) -> None:
        verdict, title = self._verdict, _title(request)
        if recorded.gap:
            verdict.doubt(self._visit, f"made the request {title}, which was not recorded because {recorded.gap}")
            return
        if recorded.status is None:  # A replay can close the connection, but cannot raise the very same exception.
            verdict.excuses[self._visit.step_id] = f"got no response to {title} in the recording"
        elif not recorded.complete:
            verdict.excuses_for_failure[self._visit.step_id] = f"may have read more of {title} than was recorded"
        place, bodies = self._place(recorded, "body"), (_body(recorded), _body(request))
        if verdict.went_live or self._values.same(place, *bodies):
            return
        change = first_change(*(self._values.stable(place, body) for body in bodies))
        verdict.differ([f'The body that step "{self._name}" sends in {title} {change}.'])
        if (recorded.status or 500) >= 400:
            verdict.doubt(self._visit, f"changed a request that had been refused, so its response is unknown: {title}")

    def _borrow(self, request: Exchange) -> Exchange | None:
        """A good run's response to a write that the failed run never reached."""
        path = _url(request).partition(b"?")[0]
        for case in self._good_cases if request.is_write else ():
            for each in (each for visit in case.recording.visits for each in case.exchanges(visit)):
                is_same = (each.method, _url(each).partition(b"?")[0]) == (request.method, path)
                if is_same and not each.gap and (each.status or 500) < 400:
                    self._verdict.borrowed[f"{request.method} {path.decode()}"] = case.name
                    return each
        return None

    def _place(self, recorded: Exchange, part: str) -> str:
        return f"{self._name} request {recorded.number} {part}"


def secret_stand_in(name: str, cases: Sequence[Case]) -> str:
    """What a replay gives a script for a secret. One that is a URL or a host must be valid as that, as Slack's is."""
    requests = (each for case in cases for visit in case.recording.visits.values() for each in visit.requests)
    host = f"secret-{name.lower().replace('_', '-')}.invalid"
    for url in (each.url for each in requests):
        if url.startswith(f"[secret:{name}]"):
            return f"https://{host}/secret"
        if (start := _BEFORE_PATH.match(url)) and name in _SECRET.findall(start[0]):
            return host
    return f"[secret:{name}]"


def _title(exchange: Exchange) -> str:
    return f"{exchange.method} {exchange.url[:200]}"


def _url(exchange: Exchange) -> bytes:
    return unquote(exchange.url).removesuffix("/").encode(errors="replace")


def _body(exchange: Exchange) -> bytes:
    """The request's body without what only its encoding adds, such as a multipart form's random boundary."""
    body, content_type = exchange.request_body, header(exchange.request_headers, "content-type")
    if boundary := _BOUNDARY.search(content_type):
        return body.replace(boundary[1].encode(errors="replace"), b"boundary")
    if "x-www-form-urlencoded" in content_type and not body.startswith((b"{", b"[")):  # urllib gives JSON this type
        return unquote_to_bytes(body.replace(b"+", b" "))
    return body
