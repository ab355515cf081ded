"""Rules about the source's structure that no linter checks."""

import ast
import re
from collections import defaultdict
from functools import cache
from pathlib import Path

import pytest

import turnout

SOURCE = Path(turnout.__file__).parent
TABLES = {
    table
    for migration in SOURCE.glob("store/migrations/*.sql")
    for table in re.findall(r"CREATE TABLE (\w+)", migration.read_text())
}


@cache
def modules():
    """Turnout's own modules. The scripts of templates are users' code."""
    paths = {path.relative_to(SOURCE).as_posix(): path for path in SOURCE.rglob("*.py")}
    return {name: ast.parse(path.read_text()) for name, path in paths.items() if not name.startswith("templates/")}


def strings(tree):
    """Each string in the code, with `{}` for the fields of an f-string. `insert_into` counts as the SQL it makes."""
    match tree:
        case ast.Expr(ast.Constant()):
            pass
        case ast.Constant(str(text)):
            yield text
        case ast.JoinedStr(parts):
            yield "".join(part.value if isinstance(part, ast.Constant) else "{}" for part in parts)
        case ast.Call(ast.Name("insert_into") | ast.Attribute(attr="insert_into"), [ast.Constant(table), *_]):
            yield f"INSERT INTO {table} ({{}})"
        case _:
            for child in ast.iter_child_nodes(tree):
                yield from strings(child)


def subjects(sql):
    """The tables that a statement writes or is mainly about, which leaves out joins and subqueries."""
    written = re.findall(r"\b(?:INSERT INTO|UPDATE|DELETE FROM)\s+(\w+)", sql)
    outermost = re.split(r"\(\s*SELECT\b", sql)[0]
    return TABLES & {*written, *re.findall(r"\bFROM\s+(\w+)", outermost)[:1]}


def lacks_columns(sql):
    return bool(re.search(r"\bINSERT INTO\s+[\w{}]+\s+(VALUES|SELECT)\b", sql))


@pytest.mark.parametrize(
    ("code", "tables", "bare"),
    [
        ('f"SELECT {columns} FROM runs JOIN workflows ON key = workflow_key"', {"runs"}, False),
        ('"DELETE FROM events WHERE run_id IN (SELECT id FROM runs)"', {"events"}, False),
        ('"INSERT INTO scores " "VALUES (?)"', {"scores"}, True),
        ('insert_into("ledger", columns)', {"ledger"}, False),
    ],
)
def test_the_scan_understands_sql(code, tables, bare):
    [sql] = strings(ast.parse(f"sql = {code}"))
    assert (subjects(sql), lacks_columns(sql)) == (tables, bare)


def test_each_tables_sql_is_in_one_module():
    users = defaultdict(set)
    for name, tree in modules().items():
        for table in {table for sql in strings(tree) for table in subjects(sql)}:
            users[table].add(re.sub(r"(store/tables/\w+)/.*", r"\1", name))
    assert {table: sorted(names) for table, names in users.items() if len(names) > 1} == {}


def test_every_insert_names_its_columns():
    assert [(name, sql) for name, tree in modules().items() for sql in strings(tree) if lacks_columns(sql)] == []


def test_every_package_and_module_has_a_docstring():
    packages = {(Path(name).parent / "__init__.py").as_posix() for name in modules()}
    documented = {name for name, tree in modules().items() if ast.get_docstring(tree)}
    assert sorted((packages | modules().keys()) - documented) == []


def test_no_two_public_classes_share_a_name():
    places = defaultdict(list)
    for name, tree in modules().items():
        for node in tree.body:
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                places[node.name].append(name)
    assert {name: found for name, found in places.items() if len(found) > 1} == {}
