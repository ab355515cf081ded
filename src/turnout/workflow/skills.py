"""Skills: the folders under skills/, in the Agent Skills format."""

import re
from collections.abc import Mapping

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, suggestion
from turnout.workflow.parsing import text_of
from turnout.workflow.snapshot import SKILLS, Snapshot

SKILL_FILE = "SKILL.md"
MAX_FRONT_MATTER = 20_000
"""Characters. The format allows a description of 1,024."""

_FRONT_MATTER = re.compile(r"\s*^---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)


def skill_description(snapshot: Snapshot, name: str) -> str:
    """What a skill is for, on one line. A skill that is missing or malformed is refused, with the remedy."""
    path = f"{SKILLS}/{name}/{SKILL_FILE}"
    if (data := snapshot.skills.get(name, {}).get(SKILL_FILE)) is None:
        others = [other for other, files in snapshot.skills.items() if SKILL_FILE in files]
        remedy = suggestion(name, others) if others else "Create it, or remove the name from selected_skills."
        raise Refusal(ErrorCode.UNKNOWN_SKILL, f"{path} does not exist. {remedy}")
    description = _front_matter(data, path).get("description")
    if not (isinstance(description, str) and description.strip()):
        raise _invalid(path, 'has no "description" in its front matter. Add one that says when to use the skill.')
    return " ".join(description.split())


def _front_matter(data: bytes, path: str) -> Mapping[str, object]:
    import yaml  # slow to import, and most workflows have no skill

    try:
        text = text_of(data)[:MAX_FRONT_MATTER]
    except UnicodeError:
        raise _invalid(path, "is not UTF-8 text. Save the file as UTF-8.") from None
    # Text that was copied from a web page has no-break spaces, which YAML does not take for spaces.
    if not (found := _FRONT_MATTER.match(re.sub(r"\r\n?", "\n", text).replace("\xa0", " "))):
        raise _invalid(path, 'has no front matter. Begin it with "name:" and "description:" between two lines of ---.')
    try:
        fields = yaml.safe_load(found[1])
    except yaml.reader.ReaderError:
        raise _invalid(path, "has a control character in its front matter. Remove it.") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        line = f" on line {found.string.count(chr(10), 0, found.start(1)) + mark.line + 1}" if mark else ""
        raise _invalid(path, f'has invalid YAML{line}. Put a value that contains ": " in quotes.') from None
    return fields if isinstance(fields, dict) else {}


def _invalid(path: str, problem: str) -> Refusal:
    return Refusal(ErrorCode.INVALID_SKILL, f"{path} {problem}")
