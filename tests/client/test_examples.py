"""The client as a user's program meets it: the examples in the docs, and a type checker."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
EXAMPLES = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
TYPED = """
from typing import assert_type
from afterword import AsyncMemory, Memory
from afterword import Memroy  # type: ignore[attr-defined]
from afterword.client.replies import Hit, Recalled

async def use(blocking: Memory, awaited: AsyncMemory) -> None:
    assert_type(blocking.recall("q", 3, tags=("a",)), Recalled)
    assert_type(list(await awaited.recall("q", mode="lexical")), list[Hit])
    blocking.recall("q", tag="a")  # type: ignore[call-arg]
    blocking.recall("q", min_recalls="3")  # type: ignore[arg-type]
    blocking.forget_by_age()  # type: ignore[call-arg]
"""


def test_the_examples_in_the_docs_run(server, tmp_path):
    # The first example then attaches to the shared server. test_lifetime.py tests starting one.
    (tmp_path / "memory").symlink_to(server.home)
    printed = [
        subprocess.check_output([sys.executable, "-c", code], env=server.env, cwd=tmp_path)
        for code in EXAMPLES
    ]
    # Other tests share the server, and a global note would be in all of their results.
    assert server.post("/forget/tags", tags=["deploy"])["forgotten"] == 1
    expected = (b"Deploys need Docker 24", b"8080.\n1\n", b"there is no memory", b"token refactor")
    for output, words in zip(printed, expected, strict=True):
        assert words in output


def test_a_type_checker_sees_each_signature(tmp_path):
    """An ignore that is not needed is an error too, so each of those mistakes must be caught."""
    programs = [tmp_path / f"program{number}.py" for number in range(len(EXAMPLES) + 1)]
    for path, code in zip(programs, (TYPED, *EXAMPLES), strict=True):
        path.write_text(code)
    command = [sys.executable, "-m", "mypy", "--strict", *programs]
    checked = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout
