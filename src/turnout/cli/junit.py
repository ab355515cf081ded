"""The results of `turnout test` as JUnit XML, which CI services show as a test report."""

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from turnout.operations.authoring.testing import TestedWorkflow

_NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def junit_xml(workflows: Sequence[TestedWorkflow], *, allow_inconclusive: bool) -> bytes:
    """One suite for each workflow. An inconclusive case is an error, or is skipped if that is allowed."""
    tags = {"failed": "failure", "inconclusive": "skipped" if allow_inconclusive else "error"}
    root = Element("testsuites", name="turnout")
    for tested in workflows:
        suite = SubElement(root, "testsuite", name=_text(tested.workflow))
        if tested.error:
            _add_case(suite, "(loading)", 0, "error", [tested.error])
        for case in tested.cases:
            _add_case(suite, case.name, case.seconds, tags.get(case.status), case.reasons)
    for element in (root, *root):
        for name, tag in {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}.items():
            element.set(name, str(len(element.findall(f".//{tag}"))))
        element.set("time", f"{sum(float(case.attrib['time']) for case in element.iter('testcase')):.3f}")
    indent(root)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"


def _add_case(suite: Element, name: str, seconds: float, problem: str | None, reasons: Sequence[str]) -> None:
    case = SubElement(suite, "testcase", classname=suite.attrib["name"], name=_text(name), time=f"{seconds:.3f}")
    if problem:
        SubElement(case, problem, message=_text("".join(reasons[:1]))).text = _text("\n".join(reasons))


def _text(text: str) -> str:
    return _NOT_IN_XML.sub("\ufffd", text)
