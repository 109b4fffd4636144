"""The doctor's checks of the models and the jobs, from what the server says of them."""

from typing import Any

from afterword.inference.catalogue import EMBEDDER
from afterword.service.client_checks import Check

Reply = dict[str, Any]

# Below this, the default's better English recall is worth more than the rest.
_FOREIGN_SHARE = 0.25


def recall_check(status: Reply) -> Check:
    modes = f"configured {status['configured_mode']}, effective {status['retrieval_mode']}"
    problem = _problem(status, "embedder")
    if status["retrieval_mode"] != status["configured_mode"]:
        is_local = (status.get("embedder") or {}).get("provider", "local") == "local"
        cure = " Let the server reach huggingface.co." if is_local else ""
        return Check("recall", "warning", f"{modes}.{f' {problem}' if problem else cure}")
    if problem := problem or _problem(status, "reranker"):
        return Check("recall", "warning", f"{modes}. {problem}")
    return Check("recall", "ok", modes)


def jobs_check(status: Reply) -> Check:
    pending, failed = status["pending_jobs"], status["failed_jobs"]
    causes = {g["parked"]: g["cause"] for g in reversed(status.get("jobs", [])) if g["cause"]}
    if failed:
        cause = causes.get(True, "The log says why").rstrip(".")
        return Check("jobs", "failed", f"{failed} failed. {cause}. Run `afterword retry`.")
    if False in causes:
        return Check("jobs", "warning", f"{pending} pending. {causes[False]}")
    return Check("jobs", "ok", f"{pending} pending")


def llm_checks(status: Reply) -> list[Check]:
    if not (llm := status.get("llm")):
        return []
    if llm["problem"]:
        return [Check("llm", "failed", llm["problem"])]
    spent = f"{llm['today']['calls']} of {llm['daily_calls']} calls today"
    return [Check("llm", "ok", f"{llm['provider']}, {spent}")]


def language_checks(status: Reply, index: Reply) -> list[Check]:
    share = index.get("foreign_share", 0)
    if share < _FOREIGN_SHARE or (status.get("embedder") or {}).get("model") != EMBEDDER.name:
        return []
    detail = (
        f"About {share:.0%} of the store is not in English, the embedder's only language. "
        "Set AFTERWORD_MULTILINGUAL=true, and restart."
    )
    return [Check("language", "warning", detail)]


def _problem(status: Reply, role: str) -> str | None:
    return (status.get(role) or {}).get("problem")
