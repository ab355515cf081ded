"""A measured figure, its verdict, and the table of them."""

from dataclasses import asdict, dataclass, field


@dataclass
class Result:
    """One row of the table: Turnout's figure, those beside it, and the target if there is one."""

    work: str
    turnout: float
    unit: str
    others: dict[str, float] = field(default_factory=dict)
    against: str | None = None
    """One of `others`. If set, the target is for Turnout's figure divided by that one."""
    at_most: float | None = None
    at_least: float | None = None

    @property
    def ratio(self):
        return self.turnout / self.others[self.against] if self.against else None

    @property
    def verdict(self):
        score = self.ratio if self.against else self.turnout
        if self.at_most is not None:
            return "met" if score <= self.at_most else "missed"
        if self.at_least is not None:
            return "met" if score >= self.at_least else "missed"
        return None

    def as_json(self):
        return asdict(self) | {"ratio": self.ratio, "verdict": self.verdict}

    def cells(self):
        bound, limit = ("≤", self.at_most) if self.at_least is None else ("≥", self.at_least)
        return [
            self.work,
            f"{_number(self.turnout)} {self.unit}".strip(),
            "; ".join(f"{name} {_number(value)}" for name, value in self.others.items()),
            f"{self.ratio:.3g}x {self.against}" if self.against else "",
            "" if limit is None else f"{bound} {limit:,g}{'x' if self.against else ' ' + self.unit}".strip(),
            self.verdict or "",
        ]


def compared(work, unit, figures, **target):
    """A result from everybody's figures, Turnout's among them."""
    others = {name: value for name, value in figures.items() if name != "Turnout"}
    return Result(work, figures["Turnout"], unit, others, **target)


def tally(results):
    """A sentence that says how many targets were met."""
    verdicts = [result.verdict for result in results if result.verdict]
    return f"Targets met: {verdicts.count('met')} of {len(verdicts)}."


def table(results):
    """The results as a Markdown table."""
    rows = [["Work", "Turnout", "Beside it", "Ratio", "Target", "Result"], ["---"] * 6, *map(Result.cells, results)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _number(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
