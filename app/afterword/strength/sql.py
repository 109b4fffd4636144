"""The rules of `decay.py` as SQL expressions on `memories m`, for filters, orders and counts."""

import math
from datetime import timedelta

from afterword.core.scope import Scope
from afterword.db.connection import Params
from afterword.strength import decay

_PINNED = "m.pinned_at IS NOT NULL"
_KEYWORDS = "m.entity_count + cardinality(m.tags)"
_ACTIVE_AT = "greatest(m.at, m.active_at)"
TRACE = f"""
    m.importance, {_ACTIVE_AT}, m.uses, m.helped, m.misled, {_PINNED}, m.chars, {_KEYWORDS},
    m.merged_into IS NOT NULL
"""
"""The columns of a `Trace`, in its order."""
# Postgres raises an underflow error for much smaller powers of a half.
_MOST_HALVINGS = 500
_LONGEST = timedelta(days=300_000)


def retention_after(param: Params, seconds: str, half_life: timedelta) -> str:
    """Returns SQL for the share that is retained after so many seconds."""
    times = f"{seconds} / {param(half_life.total_seconds())}::float8"
    return f"0.5::float8 ^ least(greatest({times}, 0), {_MOST_HALVINGS})"


def strength(param: Params, scope: Scope) -> str:
    trust = f"({decay.GOOD_FAITH} + m.helped) / ({decay.GOOD_FAITH} + m.helped + m.misled)"
    return f"(m.importance * ({trust}) * {_retention(param, scope)})"


def salience(param: Params, scope: Scope) -> str:
    return f"round(100 * {strength(param, scope)})"


def level(param: Params, scope: Scope) -> str:
    """Returns SQL for the level, as a number from 0 to 4."""
    long = _factor(f"m.chars > {decay.LONG_CHARS}", decay.LONG_SLOWING)
    rich = _factor(f"{_KEYWORDS} > {decay.MANY_KEYWORDS}", decay.KEYWORD_SLOWING)
    starts = [start.total_seconds() for start in decay.LEVEL_AGES]
    aged = f"width_bucket({_age(param, scope)} / ({long} * {rich}), ARRAY{starts}::float8[])"
    return f"CASE WHEN m.merged_into IS NULL THEN {aged} ELSE 4 END"


def is_fresh(param: Params, scope: Scope) -> str:
    """Returns a condition that holds until a memory has decayed into the long-term tier."""
    retained = f"{_retention(param, scope)} >= {decay.LONG_TERM_BELOW}"
    return f"{_may_retain(param, scope, decay.LONG_TERM_BELOW)} AND {retained}"


def is_salient(param: Params, scope: Scope, least: float) -> str:
    near = _may_retain(param, scope, (least - 0.5) / 100) if least >= 1 else "true"
    return f"{near} AND {salience(param, scope)} >= {param(least)}::float8"


def _may_retain(param: Params, scope: Scope, share: float) -> str:
    """Returns a looser condition that two indexes can serve, so that few rows need the rule."""
    idle = min(scope.half_life * decay.IMPORTANT_SLOWING * -math.log2(share), _LONGEST)
    return f"(m.at >= {param(scope.now - idle)} OR m.active_at IS NOT NULL OR {_PINNED})"


def _retention(param: Params, scope: Scope) -> str:
    return f"({retention_after(param, _age(param, scope), scope.half_life)})"


def _age(param: Params, scope: Scope) -> str:
    """Returns SQL for `decay.age`, in seconds."""
    idle = f"greatest(date_part('epoch', {param(scope.now)}::timestamptz - {_ACTIVE_AT}), 0)"
    important = _factor(f"m.importance > {decay.IMPORTANT}", decay.IMPORTANT_SLOWING)
    slowing = f"(1 + {decay.PER_USE}::float8 * m.uses) * {important}"
    return f"(CASE WHEN {_PINNED} THEN 0 ELSE {idle} / ({slowing}) END)"


def _factor(condition: str, factor: float) -> str:
    return f"CASE WHEN {condition} THEN {factor}::float8 ELSE 1 END"
