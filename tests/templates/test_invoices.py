import base64
import json
import shutil
import subprocess
import sys

import pytest

from support.model import JsonHandler, serving
from support.site import output, save
from turnout import templates
from turnout.errors import Refusal

INVOICES = {
    "AP-1042": ("Alder Paper Ltd", 240),
    "BH-2207": ("Birch Hosting GmbH", 89.5),
    "CC-0318": ("Cedar Couriers", 1310),
    "DP-77": ("Dogwood Print", 60),
}


class Accounts(JsonHandler):
    def do_POST(self):  # noqa: N802
        number = self.read_json()["number"]
        self.server.requests.append((number, self.headers["Idempotency-Key"]))
        self.respond(self.server.reply(number), {})


@pytest.fixture
def books(template, model):
    """The template, with a model that knows each sample by the number that it finds in the request."""

    def reply(request):
        parts = [part for part in request.messages[-1]["content"] if "file" in part]
        text = request.last + "".join(str(base64.b64decode(part["file"]["file_data"].split(",")[1])) for part in parts)
        [number] = [number for number in INVOICES if number in text]
        supplier, total = INVOICES[number]
        return json.dumps(
            {"supplier": supplier, "number": number, "date": "2026-03-01", "currency": "EUR", "total": total}
        )

    model.reply = reply
    folder = template("invoices")
    plan = folder / "planning/plan.json"
    plan.write_text(plan.read_text().replace('"backoff_seconds": 2', '"backoff_seconds": 0'))
    return folder


def by_file(run):
    return {question.item_key.split()[0]: question for question in run.questions}


def test_each_file_is_read_once_and_each_exception_and_failure_is_asked_about(site, model, books):
    with serving(Accounts) as accounts:
        accounts.reply = lambda number: 503 if number == "BH-2207" else 200
        variables = {"ACCOUNTS_URL": accounts.url}
        asked = by_file(run := site.api.run(books, variables=variables))
        assert {name: question.step_id for name, question in asked.items()} == {
            "birch-hosting.csv": "not-posted",
            "cedar-couriers.xlsx": "review",
            "dogwood-print.pdf": "review",
        }
        assert "is for 1310.00, and 1130.00 was paid" in asked["cedar-couriers.xlsx"].context["finding.md"]
        assert "No payment quotes DP-77" in asked["dogwood-print.pdf"].context["finding.md"]

        second_night = site.api.run(books, variables=variables)
        assert (second_night.status, len(site.api.questions().questions)) == ("completed", 3)

        accounts.reply = lambda number: 200
        site.api.answer(asked["birch-hosting.csv"].id, "again")
        site.api.answer(asked["dogwood-print.pdf"].id, "reject")
        corrected = asked["cedar-couriers.xlsx"].context["invoice.json"].replace("1310", "1130")
        with pytest.raises(Refusal, match=r"\$.total"):
            site.api.answer(
                asked["cedar-couriers.xlsx"].id, "post", files={"invoice.json": corrected.replace("1130", '"x"')}
            )
        run = site.api.answer(asked["cedar-couriers.xlsx"].id, "post", files={"invoice.json": corrected})

    assert (run.status, len(model.requests)) == ("completed", 4)
    assert sorted(number for number, _ in accounts.requests) == ["AP-1042", *["BH-2207"] * 5, "CC-0318"]
    assert len(set(accounts.requests)) == 3
    totals = [line.split(" | ")[3] for line in output(run, "report/report.md").splitlines()[4:]]
    assert totals == ["240.00 EUR", "89.50 EUR", "1130.00 EUR"]


def test_a_second_copy_is_an_exception_and_an_unreadable_file_spares_the_rest(site, books):
    for name in ("birch-hosting.csv", "cedar-couriers.xlsx", "dogwood-print.pdf"):
        (books / "inbox" / name).unlink()
    shutil.copy(books / "inbox/alder-paper.pdf", books / "inbox/alder-paper-again.pdf")
    save(books / "inbox/letter.docx", b"PK\3\4\0\0")
    [question] = site.api.run(books).questions
    assert "may be a second copy" in question.context["finding.md"]
    run = site.api.answer(question.id, "reject")
    assert (run.status, "letter.docx is not a kind of file" in run.error.message) == ("failed", True)
    assert output(run, "report/report.md").count("AP-1042") == 1


def read_bank(tmp_path, data):
    save(tmp_path / "bank.csv", data)
    script = templates.FOLDER / "invoices/learnings/read-bank/main.py"
    done = subprocess.run([sys.executable, script, "bank.csv"], cwd=tmp_path, capture_output=True, text=True)
    return done.stderr or [each["amount"] for each in json.loads((tmp_path / "payments.json").read_text())]


@pytest.mark.parametrize(
    "data",
    [
        "Konto 12\r\n\r\nBuchungstag;Text;Betrag (EUR)\r\n12.03.26;Müller;-1.130,00 €\r\n"
        '13.03.26;"a;b";2.400\r\nSumme;;1.270,00'.encode("cp1252"),
        'Date\tText\tAmount\n3/12/26\tA\t"($1,130.00)"\n\n3/13/26\tB\t2400\n'.encode("utf-16"),
        '\ufeffDate,Text,Paid out,Paid in,Balance\n12 Mar,A,"1,130.00",,5.00\n13 Mar,B,,2400.00,9.00\n',
    ],
    ids=["german", "excel-unicode", "two-columns"],
)
def test_a_statement_is_read_as_banks_and_spreadsheets_save_it(tmp_path, data):
    assert read_bank(tmp_path, data) == ["-1130.00", "2400.00"]


def test_an_amount_is_never_guessed(tmp_path):
    assert read_bank(tmp_path, "Date,Amount\n2026-03-12,-1.13E+03\n") == ["-1130.00"]
    assert '"#DIV/0!" is not an amount' in read_bank(tmp_path, "Date,Amount\n2026-03-12,#DIV/0!\n")
    assert 'line 2: "1.130" could mean two amounts' in read_bank(tmp_path, "Date,Amount\n2026-03-12,1.130\n")
