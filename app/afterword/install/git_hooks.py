"""Adds afterword to a repository's git hooks, beside whatever they do already."""

import re
import shlex
from pathlib import Path

from afterword.core.errors import AfterwordError
from afterword.core.processes import python
from afterword.install.wiring import InstallOptions
from afterword_hooks import files
from afterword_hooks.repository import git

_SETTING = "afterword.sync"
_LOOPS_SETTING = "afterword.loops"
# A hooks folder may be tracked, or shared by many repositories. So a block holds no path, and
# does nothing where the repository's own config lacks the command. The sync lets go of git's pipes
# for good, or an editor would wait for it.
_SYNC = f"""if afterword_sync=$(git config --local --get {_SETTING}); then
  (exec </dev/null >/dev/null 2>&1; eval "$afterword_sync" &)
fi
"""
# Git waits for this block, which prints. It never fails, since a checkout takes its hook's status.
_LOOPS = f"""if afterword_loops=$(git config --local --get {_LOOPS_SETTING}); then
  (eval "$afterword_loops"' {{}} "$@"') </dev/null 2>/dev/null || :
fi
"""
_BEGIN = "# afterword:begin (managed by `afterword install git`)\n"
_BLOCKS = {
    name: f"{_BEGIN}{lines}# afterword:end\n".encode()
    for name, lines in {
        "post-commit": _LOOPS.format("post-commit") + _SYNC,
        "post-merge": _SYNC,
        "post-checkout": _LOOPS.format("post-checkout"),
    }.items()
}
HOOKS = tuple(_BLOCKS)
_ANY_BLOCK = re.compile(rb"^# afterword:begin.*?^# afterword:end\r?\n?", re.DOTALL | re.MULTILINE)
_SHELL = re.compile(rb"#![^\n]*\b(?:ba|da|z|k)?sh\b[^\n]*\n")
_SHEBANG = b"#!/bin/sh\n"
_ASIDE = ".before-afterword"
_CHAIN = f'if [ -x "$0{_ASIDE}" ]; then exec "$0{_ASIDE}" "$@"; fi\n'.encode()


def install(options: InstallOptions) -> tuple[list[Path], list[str]]:
    """Returns the files that changed, and what the user should know."""
    folder, config = _paths(options.folder)
    variables = [f"{name}={value}" for name, value in options.pinned().items()]
    commands = {
        _SETTING: shlex.join(["env", *variables, *python("afterword", "git-sync")]),
        _LOOPS_SETTING: shlex.join(options.hook_words("git")),
    }
    changed = [hook for name in HOOKS if _add(hook := folder / name)]
    for setting, command in commands.items():
        if _command(options.folder, setting) != [command]:
            git(options.folder, "config", "--local", setting, command)
            if _command(options.folder, setting) != [command]:
                raise AfterwordError(f"git could not write {config}.")
            changed.append(config)
    shared = f"{folder} is set by core.hooksPath. The hooks act only in this repository."
    return list(dict.fromkeys(changed)), [shared] if _is_shared(folder, config) else []


def uninstall(options: InstallOptions) -> tuple[list[Path], list[str]]:
    folder, config = _paths(options.folder)
    changed = [config] if _command(options.folder) else []
    for setting in (_SETTING, _LOOPS_SETTING):
        git(options.folder, "config", "--local", "--unset-all", setting)
    for marker in config.parent.glob("afterword-sent*"):
        marker.unlink()
    if not folder.is_relative_to(config.parent.parent):
        return changed, [f"The blocks in {folder} stay for other repositories."] if changed else []
    return [hook for name in HOOKS if _remove(hook := folder / name)] + changed, []


def is_outdated(folder: Path) -> bool:
    return bool(_command(folder) and not _command(folder, _LOOPS_SETTING))


def _command(folder: Path, setting: str = _SETTING) -> list[str]:
    return git(folder, "config", "--local", "--get", setting)


def _paths(folder: Path) -> tuple[Path, Path]:
    queries = ("--path-format=absolute", "--git-path", "hooks", "--git-path", "config")
    if len(paths := git(folder, "rev-parse", *queries)) != 2:
        raise AfterwordError(f"{folder} is in no git repository. Run it in one.")
    if Path(paths[0]).exists() and not Path(paths[0]).is_dir():
        raise AfterwordError(f"core.hooksPath is {paths[0]}, which turns git's hooks off.")
    return Path(paths[0]), Path(paths[1])


def _is_shared(hooks: Path, config: Path) -> bool:
    return hooks.parent != config.parent


def _add(hook: Path) -> bool:
    old = hook.read_bytes() if hook.exists() else b""
    if (block := _BLOCKS[hook.name]) in old:
        return False
    shell = _SHELL.match(old)
    if shell and not hook.is_symlink() and hook.stat().st_mode & 0o100:
        # The block goes first, since the script may end in `exit` or `exec`.
        new = shell[0] + block + _ANY_BLOCK.sub(b"", old[shell.end() :])
    elif old or hook.is_symlink():
        if (aside := hook.with_name(hook.name + _ASIDE)).exists() or aside.is_symlink():
            raise AfterwordError(f"{aside} is in the way. Merge it into {hook.name}, or remove it.")
        hook.rename(aside)
        new = _SHEBANG + block + _CHAIN
    else:
        new = _SHEBANG + block
    files.write(hook, new, 0o755)
    hook.chmod(hook.stat().st_mode | 0o100)
    return True


def _remove(hook: Path) -> bool:
    old = hook.read_bytes() if hook.exists() else b""
    if (rest := _ANY_BLOCK.sub(b"", old)) == old:
        return False
    aside = hook.with_name(hook.name + _ASIDE)
    if rest == _SHEBANG + _CHAIN and (aside.exists() or aside.is_symlink()):
        aside.replace(hook)
    elif rest in (_SHEBANG, _SHEBANG + _CHAIN):
        hook.unlink()
    else:
        files.write(hook, rest, 0o755)
    return True
