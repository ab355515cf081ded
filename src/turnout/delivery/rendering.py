"""A digest as text and as HTML. Whatever a step or a model wrote stays text in both."""

import re
from collections.abc import Iterator
from html import escape
from urllib.parse import quote

from turnout.control_codes import CONTROL_CODES
from turnout.store.digests import Content, Digest, RouteEntry

MAX_SUBJECT = 200

_MENTION = re.compile(r"<(?=[!@#])|(?<![A-Za-z0-9])@(?=\S)|@(?=everyone|here|channel|room|all\b)", re.IGNORECASE)
_COLOURS = {"ok": "#1a7f37", "completed": "#1a7f37", "failed": "#cf222e", "blocked": "#cf222e"}


def subject(title: str) -> str:
    """A title as a mail's subject: one line with no encoded word, so that it cannot inject a header."""
    return _printable(" ".join(title.split())).replace("=?", "= ?")[:MAX_SUBJECT]


def without_mentions(text: str) -> str:
    """Put a zero-width space into mentions such as "@everyone", so that a chat service does not act on them."""
    return _MENTION.sub("\\g<0>\u200b", text)


def as_text(digest: Digest) -> str:
    blocks = [*_text_blocks(digest)]
    for entry in digest.routes:
        blocks += [f"== {_heading(entry)} ==", *_text_blocks(entry)]
    return _printable("\n\n".join(filter(None, blocks)))


def _text_blocks(content: Content) -> Iterator[str]:
    yield content.message
    yield "\n".join([f"Status: {content.status}", *(f"{fact.label}: {fact.value}" for fact in content.fields)])
    for section in content.sections:
        yield "\n".join(filter(None, [f"-- {section.heading} --", section.body, *section.links]))


def as_html(digest: Digest, link: str | None = None) -> str:
    """A digest as HTML, for the body of a page or a mail. `link` leads to what it is about."""
    parts = [f"<h1>{escape(digest.title)}</h1>", *([f"<p>{_link(link)}</p>"] if link else []), *_html_blocks(digest)]
    for entry in digest.routes:
        parts += [f"<h2>{escape(_heading(entry))}</h2>", *_html_blocks(entry)]
    return "\n".join(parts)


def _html_blocks(content: Content) -> Iterator[str]:
    yield _paragraph(content.message)
    yield f'<p>Status: <b style="color:{_COLOURS.get(content.status, "#9a6700")}">{escape(content.status)}</b>'
    yield from (f"<br>{escape(fact.label)}: {escape(fact.value)}" for fact in content.fields)
    yield "</p>"
    for section in content.sections:
        yield f"<h3>{escape(section.heading)}</h3>{_paragraph(section.body)}"
        yield from (f"<div>{_link(link)}</div>" for link in section.links)


def _paragraph(text: str) -> str:
    # Line breaks are tags, since the text part of a mail is made from this and would lose them otherwise.
    return '<p style="white-space:pre-wrap">' + escape(text).replace("\n", "<br>") + "</p>" if text else ""


def _link(link: str) -> str:
    if link.startswith("/"):
        return anchor(f"file://{quote(link, errors='replace')}", link)
    return anchor(link, link) if link.startswith(("https://", "http://")) else escape(link)


def anchor(href: str, text: str) -> str:
    return f'<a href="{escape(href)}">{escape(text)}</a>'


def page(title: str, body: str) -> str:
    """A whole HTML document around `body`, which must be escaped already."""
    return _printable(
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta name="viewport" content="width=device-width"><title>{escape(title)}</title></head>\n'
        '<body style="font:15px/1.5 system-ui,sans-serif;max-width:50em;margin:1em auto;padding:0 1em">\n'
        f"{body}\n</body></html>\n"
    )


def _heading(entry: RouteEntry) -> str:
    return f"{entry.label} ({entry.routing_step_id}={entry.route_id}): {entry.title}"


def _printable(text: str) -> str:
    return CONTROL_CODES.sub("", text)
