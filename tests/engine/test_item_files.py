import pytest

from turnout.engine.executors.child_runs.item_files import parse_items
from turnout.errors import Failure

CLEAN = 'id,name,amount\n007,"Müller, Jo",1200.50\n008,Café,80\n'
ROWS = [{"id": "007", "name": "Müller, Jo", "amount": "1200.50"}, {"id": "008", "name": "Café", "amount": "80"}]
SEMICOLONS = "id;name;amount\r\n007;Müller, Jo;1200.50\r\n008;Café;80\r\n"


def items(content, name="a.csv", path="$[*]"):
    return parse_items(content if isinstance(content, bytes) else content.encode(), name, path)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        CLEAN + "\x1a",
        SEMICOLONS,
        SEMICOLONS.replace(";", "\t").encode("utf-16"),
        SEMICOLONS.replace("\r", ";;\r") + ";;;;\r\n",
        f"sep=;\r\n{SEMICOLONS}",
        f"Invoices, March;;\r\n;;\r\n{SEMICOLONS}",
        'id, name, amount\n\n007, "Müller, Jo", 1200.50 \n008, Café, 80',
        CLEAN.replace("008", "\ufeffid,name,amount\n008"),
    ],
)
def test_a_csv_gives_the_same_items_however_a_spreadsheet_saved_it(content):
    assert items(content) == ROWS


def test_one_column_row_labels_short_rows_and_line_breaks_in_cells_are_kept():
    assert items("tags\na;b\nc\nd\n") == [{"tags": "a;b"}, {"tags": "c"}, {"tags": "d"}]
    assert items(",Q1\nApples,1\n") == [{"column_1": "Apples", "Q1": "1"}]
    assert items('a,b\r\n"x\r\ny"\r\n') == [{"a": "x\ny", "b": ""}]
    assert items("a,b\n") == items("", "a.jsonl") == []


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (CLEAN.encode("cp1252"), "a.csv", "line 2 is not UTF-8"),
        (b"PK\x03\x04\x14\x00", "a.xlsx", "is a workbook"),
        ("", "a.csv", "is empty"),
        (CLEAN + "Total,,1280.50\n", "a.csv", "line 4 looks like a row of totals"),
        (CLEAN.replace("007", ",,$\n007"), "a.csv", "line 2 looks like a row of units"),
        ("[\n1\n]", "a.jsonl", "end its name in .json"),
        ("id,id\n1,2\n", "a.csv", 'line 1 names two columns "id"'),
        ("name\nSmith, Jo\n", "a.csv", "line 2 has a value in column 2"),
        (f"Invoices\n{SEMICOLONS}", "a.csv", "Remove any title"),
        ('id,name\n1,"Jo\n2,Al\n', "a.csv", "line 2 cannot be read as CSV"),
        ('{"a": 1}\n{"a": 2}\n', "a.json", "end its name in .jsonl"),
        ('{"a": 1}\n\n{"a": 2,}\n', "a.jsonl", "a.jsonl, line 3"),
        ('{"a": "é"}\n'.encode("cp1252"), "a.jsonl", "line 1 is not UTF-8"),
        ('{"rows": [1]}', "a.json", 'Set items_path to "$.rows[*]"'),
    ],
)
def test_an_ambiguous_or_broken_file_is_refused_with_its_cause(content, name, cause):
    with pytest.raises(Failure) as caught:
        items(content, name)
    assert caught.value.code == "bad-items"
    assert cause in caught.value.message


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_and_json_lines_read_the_same_as_windows_saves_them(encoding):
    expected = [{"a": "é\u2028"}, 2]
    assert items('{"a": "é\u2028"}\r\n\r\n2\r\n'.encode(encoding), "A.JSONL") == expected
    assert items('{"rows": [{"a": "é\u2028"},\r\n2]}'.encode(encoding), "a.json", "$.rows") == expected
