"""Finding a completed run whose profile is far from the usual ones."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from turnout.pulse import traces
from turnout.pulse.baselines import MIN_SAMPLE, SAMPLE, route_of
from turnout.pulse.profiles import Measure, Profile, profile_of
from turnout.store.database import Database, Row
from turnout.store.home import Home
from turnout.store.tables import run_profiles

KEPT = 3 * SAMPLE
ALWAYS = 0.95
"""A key or a success with this share in every usual run is expected."""
SETTLED_SAMPLE = 6
"""With fewer usual runs than this, their range says little and the limits are wider."""
SHORT_LIST = 10
MAX_DESCRIBED = 4


@dataclass(frozen=True)
class Deviation:
    """A measure that is far from its usual values."""

    measure: Measure
    value: float
    usual: list[float]

    @property
    def is_loss(self) -> bool:
        """Whether something has gone or shrunk, rather than grown."""
        return abs(self.value) < min(map(abs, self.usual))

    def __str__(self) -> str:
        _, source, place, kind, path, key = self.measure
        where = {"file": place, "request": f"the body of {place}", "response": f"the response to {place}"}[source]
        if kind == "success":
            return f"{place} was refused, and is usually accepted"
        if kind == "key":
            return f"{where} has lost {path}.{key}"
        what = {"number": f"{path} in {where} is", "length": f"the length of {path} in {where} is"}
        usual = ", ".join(f"{value:.6g}" for value in self.usual[-MIN_SAMPLE:])
        return f"{what.get(kind, f'the size of {where} is')} {self.value:.6g}, after {usual}"


@dataclass(frozen=True)
class UsualProfiles:
    """The profiles of the usual runs before one run, on its route and in its variable group, oldest first."""

    profiles: list[Profile]
    revision: str | None
    """That of the latest."""

    @classmethod
    def before(cls, db: Database, run: Row) -> "UsualProfiles":
        rows = run_profiles.usual_before(db, run, _series(run), SAMPLE)
        return cls([_decode(row["body"]) for row in reversed(rows)], rows[0]["revision"] if rows else None)

    def deviations(self, profile: Profile) -> list[Deviation]:
        """What is far from usual, in the order of the steps."""
        order = {step_id: place for place, step_id in enumerate(dict.fromkeys(each.step_id for each in profile))}
        measures = (each for each in (self.profiles[-1] if self.profiles else ()) if each.step_id in order)
        found = [deviation for measure in measures for deviation in self._judge(measure, profile)]
        if self._is_quiet_or_busy_day(profile):
            found = [each for each in found if each.measure.kind not in ("number", "size")]
        return sorted(found, key=lambda each: order[each.measure.step_id])

    def _is_quiet_or_busy_day(self, profile: Profile) -> bool:
        """Whether the longest list is a short one that has left its usual range by chance, taking totals with it."""
        lengths = {each for usual in self.profiles for each in usual if each.kind == "length"}
        history = {measure: [each[measure] for each in self.profiles if measure in each] for measure in lengths}
        longest = max(sorted(history), key=lambda measure: max(history[measure]), default=None)
        if longest is None or (value := profile.get(longest)) is None:
            return False
        usual = history[longest]
        return max(usual) < SHORT_LIST and not min(usual) <= value <= max(usual) and not is_far(value, usual)

    def knows_numbers_of(self, profile: Profile) -> bool:
        """Whether there are enough usual runs to judge a number or a length in this profile by."""
        measures = (measure for measure in profile if measure.kind in ("number", "length"))
        return any(sum(measure in each for each in self.profiles) >= MIN_SAMPLE for measure in measures)

    def _judge(self, measure: Measure, profile: Profile) -> Iterator[Deviation]:
        usual, value = [each[measure] for each in self.profiles if measure in each], profile.get(measure)
        if len(usual) < MIN_SAMPLE or measure.kind == "object":
            return
        if measure.kind == "key":
            if not value and self._has_lost(measure, profile):
                yield Deviation(measure, 0, usual)
        elif value is not None:
            is_refused = value == 0 and min(usual) >= ALWAYS
            if is_refused if measure.kind == "success" else is_far(value, usual, loose=measure.kind == "size"):
                yield Deviation(measure, value, usual)

    def _has_lost(self, key: Measure, profile: Profile) -> bool:
        """Whether a key is missing from objects that are there, and that always had it."""
        parent = key._replace(kind="object", key="")
        with_parent = [each for each in self.profiles if parent in each]
        if parent not in profile or any(each.get(key, 0) < ALWAYS for each in with_parent):
            return False
        if key.source == "response" or "[*]" in key.path:
            return True
        # An output's keys may be data, as in a count for each label. Then a missing one is a count of zero.
        number = key._replace(kind="number", path=f"{key.path}.{key.key}", key="")
        if all(number in each for each in with_parent):
            return is_far(0, [each[number] for each in with_parent])
        return len({frozenset(other for other in each if other[:5] == key[:5]) for each in with_parent}) == 1


def is_far(value: float, usual: Sequence[float], *, loose: bool = False) -> bool:
    """Whether a number is far outside the usual ones. The more these vary, the further it has to be."""
    if min(usual) < 0 < max(usual):
        return False
    low, high, value = min(map(abs, usual)), max(map(abs, usual)), abs(value)
    is_count = all(float(each).is_integer() for each in (value, *usual))
    # A small count varies by about its square root, so 0 after 2, 3 and 2 is chance.
    if is_count and max(low - value, value - high) <= 3 * math.sqrt(max(value, low)):
        return False
    if low == 0:
        return is_count and value > 10 * high
    if value == 0:
        return high <= 3 * low
    least = 10 if loose or (high < 10 and not is_count) else 2 if len(usual) >= SETTLED_SAMPLE else 3
    factor = max(least, (high / low) ** (SETTLED_SAMPLE / len(usual)))
    return not low / factor <= value <= high * factor


def assess(home: Home, run: Row) -> list[Deviation]:
    """Store a completed run's profile, and return how it deviates from the usual ones."""
    db, mask = home.db, home.secrets.mask()
    if (body := run_profiles.body_of(db, run["id"])) is None:
        body = json.dumps(mask([[*measure, value] for measure, value in profile_of(traces.of_run(db, run)).items()]))
    if not (profile := _decode(body)):
        return []
    usual = UsualProfiles.before(db, run)
    deviations = usual.deviations(profile)
    if run["revision"] != usual.revision:  # An edit may well be meant to change a result, but hardly to empty it.
        deviations = [each for each in deviations if each.value == 0 and each.measure.kind != "key"]
    with db.transaction():
        run_profiles.save(db, run, _series(run), body, unusual=bool(deviations), keep=KEPT)
    return deviations


def describe(deviations: Sequence[Deviation]) -> str:
    """The first few deviations in one sentence."""
    listed = "; ".join(f'in "{each.measure.step_id}", {each}' for each in deviations[:MAX_DESCRIBED])
    return f"The run completed with an unusual result: {listed}."


def _series(run: Row) -> str:
    return json.dumps([route_of(run), run["group_name"]])


def _decode(body: str) -> Profile:
    return {Measure(*measure): value for *measure, value in json.loads(body)}
