"""Classifies a shell command: a key that ignores its arguments, and a weight. No I/O."""

import re
from collections.abc import Sequence

from afterword.text.english.lexicon import words

SPECIFIC = 2.0
"""The weight of a command that belongs to a particular task, such as `kubectl apply`."""
CHECK = 1.0
"""The weight of tests, linters and builds.

They are run all day, so only several in a row are a routine.
"""
COMMON = 0.5
"""The weight of a command that many tasks need, such as `mkdir` or `git checkout`."""
HABIT = 0.0
"""The weight of a command that says nothing about the task, such as `git commit`."""

_READ_ONLY = words(
    """ls ll cat bat head tail less more grep egrep rg ag find fd tree wc pwd echo printf which type
    whoami file stat du df ps top env printenv date sleep true false test [ [[ sort uniq cut tr awk
    sed jq yq diff cmp xxd od hexdump strings basename dirname realpath readlink lsof man tee xargs
    column nl clear exit set unset command wait uname id history open code vim nano pgrep base64
    sha256sum md5sum shasum pushd popd dir get-content get-childitem select-string read"""
)
_READ_ONLY_VERBS = words(
    """status log logs diff show list ls view get describe inspect info help version ps doc env why
    blame grep reflog shortlog rev-parse rev-list cat-file ls-files ls-tree ls-remote show-ref
    merge-base check-ignore for-each-ref symbolic-ref name-rev diff-tree fsck count-objects remote
    config checks search images outdated freeze whoami watch"""
)
_COMMON = words(
    """rm mkdir cp mv touch chmod chown ln rmdir curl wget kill pkill killall export source . tar
    unzip zip"""
)
_COMMON_GIT = words(
    "checkout switch pull fetch merge rebase stash reset restore cherry-pick rm mv branch clone"
)
_RUNNERS = re.compile(
    r"(?:\w+=\S* |(?:sudo|time|env|nohup|npx|bunx|uvx)(?: -[yE])? |timeout \S+ "
    r"|(?:uv|poetry|pipenv|pdm|hatch|pipx) run |(?:bundle|pnpm|npm|yarn|mise) exec (?:-- )?"
    r"|\S*python[\d.]* -m )+"
)
_INTERPRETERS = re.compile(r"python[\d.]*|node|bash|sh|zsh|ruby|perl|php|tsx|ts-node|pwsh")
_NO_VERB = _COMMON | words(
    """pytest jest mocha rspec mypy pyright tsc eslint prettier black isort flake8 gofmt ssh scp
    rsync psql mysql sqlite3 pg_dump pg_restore createdb dropdb ansible-playbook"""
)
_TWO_VERBS = words("gh glab aws gcloud az")
_GROUPS = words("run compose rollout buildx mod db migrate workspace pip tool image stash worktree")
_TAKES_A_VALUE = words(
    "-C -c -n -f -p -F --namespace --context --filter --prefix --profile --file --cwd --project"
)
_CHECKS = re.compile(
    r"\b(?:tests?|pytest|unittest|jest|vitest|mocha|rspec|lint|eslint|ruff|flake8|mypy|pyright|tsc"
    r"|typecheck|check|vet|clippy|fmt|gofmt|format|prettier|black|isort|build)\b"
)
_ONE_TEST = re.compile(r"(?:^| )(?:-run|-k|-t|--grep)\b|::|test_\w+\.py|[._](?:test|spec)\.\w+")
_INSTALLS = re.compile(r"(?:npm|pnpm|yarn|bun|pip3?|uv|go|cargo) (?:i|install|add|sync|ci|get)$")
# A request that changes something is keyed by the last word of its URL's path.
_CHANGING_REQUEST = re.compile(
    r"(?=.*-X ?(?:POST|PUT|DELETE)\b).*?(?:://|localhost)\S*/([A-Za-z][\w-]*)"
)
_PROGRAM = re.compile(r"[A-Za-z.][\w.+-]*")
_VERB = re.compile(r"[a-z][a-z0-9]*(?:[-_:][a-z][a-z0-9]*)*")


def classify(command: Sequence[str]) -> tuple[str, float] | None:
    """Returns a command's key and weight, or None if it changes nothing and checks nothing."""
    line = " ".join(command) + " "
    runners = _RUNNERS.match(line)
    first, *rest = line[runners.end() if runners else 0 :].partition(" | ")[0].split() or [""]
    program = first.strip("\"'").rpartition("/")[2].lower()
    if _INTERPRETERS.fullmatch(program):
        if not rest or rest[0].startswith("-"):
            return None
        first, *rest = rest
        program = first.rpartition("/")[2].lower()
    is_edit = program == "sed" and "-i" in rest
    if not _PROGRAM.fullmatch(program) or (program in _READ_ONLY and not is_edit):
        return None
    if {"--help", "--version"}.intersection(rest[-1:]) or first.startswith("/tmp/"):
        return None
    if program == "curl" and (address := _CHANGING_REQUEST.match(" ".join(rest))):
        return f"curl {address[1].lower()}", SPECIFIC
    verbs = [] if is_edit else _verbs(program, rest)
    if _is_read_only(program, verbs, rest):
        return None
    key = " ".join((program, *verbs))
    return key, COMMON if is_edit else _weight(key, program, verbs, rest)


def _verbs(program: str, rest: list[str]) -> list[str]:
    # A script's arguments are values, but those of Django's manage.py are verbs.
    if program in _NO_VERB or ("." in program and program != "manage.py"):
        return []
    verbs: list[str] = []
    for before, word in zip(("", *rest), rest, strict=False):
        if word.startswith("-") or before in _TAKES_A_VALUE:
            if program == "git" and verbs:
                break
            continue
        if not _VERB.fullmatch(word):
            break
        verbs.append(word)
        if len(verbs) == 2 or not (program in _TWO_VERBS or word in _GROUPS):
            break
    # `pnpm build` is `pnpm run build`.
    return verbs[1:] if verbs[1:] and verbs[0] == "run" and program != "gh" else verbs


def _is_read_only(program: str, verbs: list[str], rest: list[str]) -> bool:
    values = [word for word in rest if word not in verbs and not word.startswith("-")]
    if verbs == ["version"]:
        return not values
    if program == "git" and verbs in (["branch"], ["tag"]):
        listing = ("-a", "-r", "-v", "-vv") if verbs == ["branch"] else ("-l",)
        lists = {*listing, "--list", "--contains", "--show-current", "--merged"}.intersection(rest)
        return bool(lists) or rest[-1] == verbs[0] or not values
    if verbs == ["rollout", "status"]:
        return False
    return (program, *verbs[:1]) == ("gh", "api") or not _READ_ONLY_VERBS.isdisjoint(verbs)


def _weight(key: str, program: str, verbs: list[str], rest: list[str]) -> float:
    if key in ("git add", "git commit", "git push"):
        return COMMON if {"--tags", "--follow-tags"}.intersection(rest) else HABIT
    if program == "git":
        return COMMON if _COMMON_GIT.intersection(verbs[:1]) or not verbs else SPECIFIC
    if program in _COMMON or key.startswith("gh pr") or _INSTALLS.match(key):
        return COMMON
    if _CHECKS.search(key) and program not in ("docker", "podman") and "." not in program:
        return HABIT if "test" in key and _ONE_TEST.search(" ".join(rest)) else CHECK
    return COMMON if key in ("go run", "cargo run") else SPECIFIC
