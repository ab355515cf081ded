"""Where credentials are found in an exchange, and that a script cannot break its run through the recorder's log."""

import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from turnout.engine.http.exchanges import Exchange, to_row
from turnout.engine.http.hooks import record
from turnout.engine.http.redaction import Redactor
from turnout.engine.http.wire import read_log
from turnout.reports.http import logged_request
from turnout.store.masking import Mask


@pytest.mark.parametrize(
    "body",
    [
        '{"auth": {"refreshToken" : "%s"}, "max_tokens": "5", "pageToken": "p2"}',
        "grant_type=password&client_secret=%s&user=ada",
        "<login><wsse:Password Type='text'>%s</wsse:Password><user>ada</user></login>",
        '--b\r\nContent-Disposition: form-data; name="api_key"\r\nContent-Type: text/plain\r\n\r\n%s\r\n--b--',
        '{"download": "https://files.test/a?v=1\\u0026X-Amz-Signature=%s"}',
        '{"database": "postgres://ada:%s@db.test/shop"}',
    ],
    ids=["JSON", "a form", "XML", "multipart", "a signed URL", "a URL's password"],
)
def test_only_the_credential_in_a_body_is_replaced(body):
    exchange = Exchange(method="POST", url="https://api.test/", response_body=(body % "hunter2").encode())
    assert Redactor(Mask({}))(exchange).response_body.decode() == body % "REDACTED"


PIECES = st.sampled_from(
    [
        b"HTTP/1.1 200 OK\r\n",
        b"HTTP/1.1 100 Continue\r\n\r\n",
        b"Transfer-Encoding: chunked\r\n",
        b"Content-Encoding: gzip\r\n",
        b"Content-Encoding: br\r\n",
        b"Content-Length: 99999999999999999999\r\n",
        b"\r\n",
        b"-5\r\n",
        b"ffffffffffffffffffff\r\n",
    ]
) | st.binary(max_size=8)
FRAMES = st.tuples(st.sampled_from([*b"BSRZEG"]), st.lists(PIECES, max_size=6).map(b"".join))


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(FRAMES, max_size=4), st.binary(max_size=30))
def test_whatever_is_in_the_log_can_be_stored_and_shown(frames, tail):
    frames = [(ord(record.BEGIN), b"GET https://api.test"), *frames]
    log = b"".join(record.FRAME.pack(1, 1, bytes([kind]), 1e9, len(data)) + data for kind, data in frames)
    for exchange in map(Redactor(Mask({})), read_log(io.BytesIO(log + tail))):
        assert to_row("run", 0, exchange).number == logged_request(exchange).number
