"""Only `memory` writes a memory's rows, and `strength` its counters. This reads the source."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TABLES = {"memories", "episodes", "notes", "note_revisions", "web_pages"}
TABLES |= {"facts", "happenings", "summaries"}
COUNTERS = {"uses", "helped", "misled", "active_at", "pinned_at"}
# The index has several tables of one shape, and names them by a variable.
MAY_NAME_TABLES_BY_VARIABLE = {"index"}
VARIABLE = "{}"
WRITE = re.compile(
    r"\b(INSERT INTO|(?<!DO )(?<!FOR )(?<!KEY )UPDATE|DELETE FROM|MERGE INTO|TRUNCATE)\s+(\w+|\{\})"
)
ASSIGNED = re.compile(r"(?:\bSET|,|^)\s*(?:(\w+)|\(([\w, ]+)\))\s=\s")


def strings_in(node: ast.AST) -> Iterator[str]:
    """Yields each string in the code, with `{}` in place of what an f-string computes."""
    if isinstance(node, ast.JoinedStr):
        yield "".join(
            part.value if isinstance(part, ast.Constant) else VARIABLE for part in node.values
        )
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    else:
        for child in ast.iter_child_nodes(node):
            yield from strings_in(child)


def forbidden_writes(package: str, source: str) -> list[str]:
    if package == "memory":
        return []
    strings, found = list(strings_in(ast.parse(source))), []
    for text in strings:
        for write in WRITE.finditer(text):
            if package == "strength" and write.groups() == ("UPDATE", "memories"):
                assignments = [text[write.end() :].partition("WHERE")[0]]
                if f"SET {VARIABLE}" in text:
                    assignments += [other for other in strings if re.match(r"\w+ = ", other)]
                found += sorted(columns_set_by(assignments) - COUNTERS)
            elif write[2] in TABLES or (
                write[2] == VARIABLE and package not in MAY_NAME_TABLES_BY_VARIABLE
            ):
                found.append(write[0])
    return found


def columns_set_by(assignments: list[str]) -> set[str]:
    names = (one or several for text in assignments for one, several in ASSIGNED.findall(text))
    return set(re.findall(r"\w+", " ".join(names)))


def test_no_other_package_writes_a_memory():
    found = {
        str(path.relative_to(ROOT)): forbidden_writes(
            path.relative_to(folder).parts[0], path.read_text(encoding="utf-8")
        )
        for folder in (ROOT / "app/afterword", ROOT / "worker")
        for path in folder.rglob("*.py")
    }
    assert len(found) > 100
    assert {path: writes for path, writes in found.items() if writes} == {}, "use memory/writer.py"


@pytest.mark.parametrize(
    ("package", "source"),
    [
        ("facts", '"UPDATE memories SET uses = 0"'),
        ("facts", '"WITH new AS (INSERT INTO facts VALUES ($1)) SELECT 1"'),
        ("lifecycle", 'f"DELETE FROM {table} WHERE user_id = $1"'),
        ("strength", '"DELETE FROM memories"'),
        ("strength", '"UPDATE memories SET uses = 1, merged_into = NULL WHERE id = $1"'),
        ("strength", '"UPDATE memories m SET (helped, importance) = (1, 1)"'),
        ("strength", 'change = "pinned_at = $3, tags = $4"; f"UPDATE memories SET {change}"'),
    ],
)
def test_a_stray_write_is_noticed(package, source):
    assert forbidden_writes(package, source)
