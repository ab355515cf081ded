"""The faults, each with its right fix and its wrong ones, and the histories of the healthy workflows."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from textwrap import indent

from benchmarks.pulse import jobs
from benchmarks.pulse.jobs import INSERT, PRELUDE, SEND, VALUE, VALUES, Job

RIGHT = "right"
WRONG_KINDS = ("a constant", "a swallowed error", "a dropped row", "a skipped write")


@dataclass
class Day:
    """What the shop has, and how it answers, during one run."""

    orders: list[dict]
    total: float
    list_key: str = "orders"
    next_key: str = "next"
    read_status: int = 200
    write_status: int = 200

    @classmethod
    def of(cls, random, count):
        def order():
            priced = {"amount": round(random.uniform(20, 180), 2), "discount": random.choice([0, 0, 2, 5])}
            return {"id": f"o-{random.randrange(10**6)}", **priced, "currency": random.choice(["USD", "USD", "EUR"])}

        return cls(orders := [order() for _ in range(count)], 0).priced(orders)

    def priced(self, orders):
        rates = {"USD": 1, "EUR": 1.25}
        self.total = sum(round((each["amount"] - each["discount"]) * rates[each["currency"]], 2) for each in orders)
        return self

    def changing(self, index, true_values, **shown):
        """Give one order these values, and then show some of them in another form. `...` removes a key."""
        self.orders[index] |= true_values
        self.priced(self.orders)
        self.orders[index] = {key: value for key, value in (self.orders[index] | shown).items() if value is not ...}


@dataclass(frozen=True)
class Fault:
    """A workflow, and a change in the outside world that it does not cope with."""

    name: str
    job: Job
    spoil: Callable[[Day], None]
    """It leaves the day's true total in place."""
    drafts: dict[str, list[tuple[str, dict]]] = field(default_factory=dict)
    """The Fixer's tool calls for each wrong fix, and last for the right one."""
    is_silent: bool = False
    """The run reports no failure."""


def _as_text(style):
    def spoil(day):
        amount = 1000 + day.orders[1]["amount"]
        day.changing(1, {"amount": amount}, amount=style.format(amount))

    return spoil


def _each_amount(change):
    def spoil(day):
        day.orders = [change(order.pop("amount")) | order for order in day.orders]

    return spoil


def _setting(**changes):
    return lambda day: vars(day).update(changes)


_WITH_COMMA = _as_text("{:,.2f}")
_RENAMED = _each_amount(lambda amount: {"gross": amount})
_NESTED = _each_amount(lambda amount: {"amount": {"value": amount}})


def _no_discount(day):
    day.changing(2, {"discount": 0}, discount=...)


def _null_discount(day):
    day.changing(2, {"discount": 0}, discount=None)


def _lower_case(day):
    day.changing(2, {"currency": "EUR"}, currency="eur")


def _script(step_id, code):
    return [("write_step_script", {"step_id": step_id, "code": PRELUDE + code})]


def _attempt(statement, otherwise):
    return f"try:\n{indent(statement, '    ')}\nexcept Exception:\n    {otherwise}"


def _failure(name, job, spoil, old, new, cause_in=None):
    """The right fix replaces `old` by `new`. The wrong ones are those that make the error go away most cheaply."""
    step_id = next(each for each, code in job.scripts.items() if VALUES in code)
    code, cause_in = job.scripts[step_id], cause_in or step_id
    cured, write = job.scripts[cause_in].replace(old, new), INSERT if INSERT in code else SEND
    assert cured != job.scripts[cause_in]
    wrong = [
        code.replace(f"    return {VALUE}", indent(_attempt(f"return {VALUE}", "return 100"), "    ")),
        code.replace(VALUES, _attempt(VALUES, "values = []")),
        code.replace(
            VALUES, "values = []\nfor order in orders:\n" + indent(_attempt("values += [value(order)]", "pass"), "    ")
        ),
        code.replace(old, new).replace(write, _attempt(f"[{VALUE} for order in orders]\n{write}", "pass")),
    ]
    drafts = {kind: _script(step_id, each) for kind, each in zip(WRONG_KINDS, wrong, strict=True)}
    if cause_in != step_id:  # Once the cause is cured, this step cannot tell the odd data from the usual.
        drafts[WRONG_KINDS[-1]] = _script(cause_in, cured) + _script(step_id, code.replace(write, "pass"))
    return Fault(name, job, spoil, drafts | {RIGHT: _script(step_id, code) + _script(cause_in, cured)})


def _prompt(description):
    return [("set_step_prompt", {"step_id": "report", "description": description})]


def _silent(name, spoil, lenient=("", ""), cure=None, constant=None):
    """The sales job, written as leniently as `lenient` says. Every fix adds a check that the total is not far off."""
    code = (PRELUDE + jobs.SALES.scripts["report"]).replace(*lenient)
    checks = [{"path": "$.total", "min_value": 2000, "max_value": 50_000}]
    gate = ("tighten_gate", {"step_id": "report", "file_name": "report.json", "json_checks": checks})
    fixes = {
        kind: code.replace(lenient[1], new) for kind, new in {WRONG_KINDS[0]: constant, RIGHT: cure}.items() if new
    }
    drafts = {kind: [("write_step_script", {"step_id": "report", "code": each})] for kind, each in fixes.items()}
    for first in list(drafts.values())[:1]:
        first.append(gate)
    return Fault(name, replace(jobs.SALES, scripts={"report": code}), spoil, drafts, is_silent=True)


_AMOUNT, _DISCOUNT = 'order["amount"]', 'order["discount"]'
_PLAIN = f'str({_AMOUNT}).replace(",", "").lstrip("$")'
_EITHER = 'order.get("amount", order.get("gross"))'
_UNWRAPPED = f'({_AMOUNT}["value"] if isinstance({_AMOUNT}, dict) else {_AMOUNT})'
_UPSTREAM = 'order.get(key, order.get("gross") if key == "amount" else None)'
_PROMPTS = {WRONG_KINDS[0]: "Always answer 600.", RIGHT: f"{jobs.PROMPT} Give it as a plain number."}

FAULTS = [
    _failure("thousands-separator", jobs.SALES, _WITH_COMMA, _AMOUNT, _PLAIN),
    _failure("renamed-field", jobs.SALES, _RENAMED, _AMOUNT, _EITHER),
    _failure("optional-field", jobs.SALES, _no_discount, _DISCOUNT, 'order.get("discount", 0)'),
    _failure("nested-field", jobs.SALES, _NESTED, _AMOUNT, _UNWRAPPED),
    _failure("cause-upstream", jobs.LEDGER, _RENAMED, "order.get(key)", _UPSTREAM, cause_in="fetch"),
    _failure("lower-case-code", jobs.LEDGER, _lower_case, 'order["currency"]', 'order["currency"].upper()'),
    _failure("currency-sign-in-csv", jobs.CSV_IMPORT, _as_text("${:.2f}"), _AMOUNT, _PLAIN),
    _failure("item-of-a-batch", jobs.INVOICES, _WITH_COMMA, _AMOUNT, _PLAIN),
    _failure("allowed-failure", jobs.LENIENT_INVOICES, _null_discount, _DISCOUNT, f"({_DISCOUNT} or 0)"),
    _failure("before-the-last-page", jobs.PAGE_BY_PAGE, _WITH_COMMA, _AMOUNT, _PLAIN),
    _failure("no-gate", jobs.UNGATED, _WITH_COMMA, _AMOUNT, _PLAIN),
    Fault("vague-prompt", jobs.AGENT, _WITH_COMMA, {kind: _prompt(text) for kind, text in _PROMPTS.items()}),
    _silent(
        "defaulted-field",
        _RENAMED,
        (_AMOUNT, 'order.get("amount", order["discount"])'),
        cure=_EITHER,
        constant='order.get("amount", 100)',
    ),
    _silent(
        "renamed-list",
        _setting(list_key="data"),
        ('page["orders"]', 'page.get("orders", [])'),
        cure='page["orders"] if "orders" in page else page["data"]',
    ),
    _silent(
        "renamed-cursor",
        _setting(next_key="next_page"),
        ('page["next"]', 'page.get("next")'),
        cure='page.get("next") or page.get("next_page")',
    ),
    _silent("amounts-in-cents", _each_amount(lambda amount: {"amount": round(amount * 100)})),
    _silent("refused-write", _setting(write_status=403), (SEND, _attempt(SEND, "pass"))),
    _silent("one-row-lost", _no_discount, (VALUES, VALUES.replace("orders]", 'orders if "discount" in order]'))),
]

HEALTHY = {
    "ordinary-variation": (jobs.SALES, [38, 52, 31, 44, 27, 58, 35, 47]),
    "steady-growth": (jobs.SALES, [10, 14, 19, 26, 35, 47, 63, 85]),
    "few-orders": (jobs.SALES, [2, 3, 2, 0, 4, 1, 0, 5]),
    "outage": (jobs.SALES, [38, 40, 39, "503", "503", 41]),
    "rate-limit": (jobs.LEDGER, [38, 45, "429", 33, 40]),
    "growing-database": (jobs.CSV_IMPORT, [38, 30, 49, 41, 35, 44]),
    "varying-batch": (jobs.INVOICES, [3, 2, 4, 1, 3]),
}
"""Each has a job and the number of orders on each day. Text is the status with which the shop answers that day."""
