"""Only a client's adapter knows that client, so adding one changes no other module."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

from afterword.install.agents import NAMES, clients
from afterword_hooks import agents

ROOT = Path(__file__).parents[2]
PACKAGES = ("afterword_hooks.agents", "afterword.install.agents")
ADAPTERS = tuple(f"{package}.{name.replace('-', '_')}." for package in PACKAGES for name in NAMES)
# Each of these may name a client, for the reason given.
EXEMPT = {
    "afterword_hooks.agents.__init__": "It is the list of clients.",
    "afterword.install.agents.__init__": "It lists the clients that have no hooks.",
    "afterword.headless": "It runs Claude Code and Codex as language models.",
    "afterword.inference.providers": "Codex is a model provider too.",
    "afterword.config": "Codex is a model provider too.",
    "afterword.service.demo": "Its made-up sessions say which client they are from.",
}
# The reader of plain text extends Cursor's.
REUSED = {("afterword.importing.transcripts", "afterword_hooks.agents.cursor.reader.CursorReader")}


def client_words():
    words = set(NAMES)
    for adapter in agents.adapters():
        words |= {adapter.label, adapter.folder_name, *adapter.events}
        words |= {adapter.folder_variable, adapter.project_variable, adapter.end_event}
    return words - {""}


def mentions(source):
    """Finds the imports of an adapter, and the strings that are one client's words."""
    # A page of results has a cursor too, so that word counts only where it is compared.
    words, found = client_words() - {"cursor"}, []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            imported = (prefix + alias.name for alias in node.names)
            found += [name for name in imported if f"{name}.".startswith(ADAPTERS)]
        elif isinstance(node, ast.Constant) and node.value in words:
            found.append(node.value)
        elif isinstance(node, ast.Compare | ast.MatchValue):
            operands = node.comparators if isinstance(node, ast.Compare) else [node.value]
            values = [item for operand in operands for item in getattr(operand, "elts", [operand])]
            found += ["cursor" for item in values if getattr(item, "value", None) == "cursor"]
    return found


def test_no_module_outside_the_adapters_names_a_client():
    found = set()
    for folder in (ROOT / "app", ROOT / "worker", ROOT / "plugin"):
        for path in folder.rglob("*.py"):
            module = ".".join(path.relative_to(folder).with_suffix("").parts)
            if not f"{module}.".startswith((*ADAPTERS, *EXEMPT)):
                found |= {(module, name) for name in mentions(path.read_text(encoding="utf-8"))}
    assert found == REUSED


@pytest.mark.parametrize(
    "branch",
    [
        "if client == 'cursor': pass",
        "if client in ('cursor', other): pass",
        "match client:\n case 'cursor': pass",
        "folders = {'codex': folder}",
        "if event.name == 'Stop': pass",
        "from afterword_hooks.agents import claude_code",
        "from afterword.install.agents.cursor.database import chats",
    ],
)
def test_a_branch_on_a_client_is_noticed(branch):
    assert mentions(branch)


@pytest.mark.parametrize("name", agents.NAMES)
def test_an_adapters_halves_and_its_reader_have_one_name(name):
    adapter = agents.adapter_of(name)
    assert adapter.name == adapter.reader_class().source == clients()[name].name == name


@pytest.mark.parametrize(
    ("module", "slow"),
    [
        ("cue_filter", {"typing", "pathlib", "dataclasses", "subprocess", "http.client"}),
        ("detach", {"typing", "pathlib", "dataclasses", "http.client"}),
        ("foreground", {"dataclasses", "shutil", "urllib.request", "afterword_hooks.transcripts"}),
    ],
)
def test_a_hook_that_the_client_waits_for_loads_nothing_slow(module, slow):
    code = (
        f"import sys; sys.path.append({str(ROOT / 'plugin')!r}); "
        f"from afterword_hooks import __main__, agents, {module}; "
        "agents.adapters(); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-I", "-S", "-c", code], text=True).split()
    assert not slow & set(loaded)
