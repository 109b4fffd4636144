"""Measures answer accuracy: one LLM answers from a system's results, and another judges it.

The judge's rules for each kind of question are LongMemEval's, in other words.
"""

import os
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import httpx

from histories import History, Json
from peers.child import Hit

_AT_ONCE = 4
_WAITS_SECONDS = (1, 4, 15, 60)
_READ = (
    "Answer the question from these excerpts of earlier conversations with the user. "
    "Be brief. If the excerpts do not hold the answer, say so."
)
_WHOLE = (
    "The reply is right if it gives the reference answer, something equivalent, or every step "
    "that leads to it. A reply with only a part of the answer is wrong."
)
_RULES = {
    "temporal-reasoning": f"{_WHOLE} A count of days, weeks or months may be off by one.",
    "knowledge-update": (
        "The reply is right if it gives the reference answer as what holds now. "
        "It may mention what held before."
    ),
    "single-session-preference": (
        "The reference describes a reply that suits this user. The reply is right if it recalls "
        "and correctly uses what is known of the user, though it miss some of the points."
    ),
    "abstention": (
        "The question cannot be answered, and the reference says why. The reply is right only "
        "if it says that the information is missing or incomplete."
    ),
}


class Llm(NamedTuple):
    url: str
    model: str
    key: str | None

    def ask(self, http: httpx.Client, instruction: str, prompt: str) -> str:
        messages = [{"role": "system", "content": instruction}, {"role": "user", "content": prompt}]
        body = {"model": self.model, "messages": messages, "temperature": 0}
        headers = {"authorization": f"Bearer {self.key}"} if self.key else {}
        for wait in (0, *_WAITS_SECONDS):
            time.sleep(wait)
            try:
                reply = http.post(f"{self.url}/chat/completions", json=body, headers=headers)
            except httpx.TransportError as error:
                cause = repr(error)
                continue
            if reply.is_success:
                return reply.json()["choices"][0]["message"]["content"] or ""
            cause = f"{reply.status_code} {reply.text[:300]}"
            if reply.status_code != 429 and not reply.is_server_error:
                break
        sys.exit(f"{self.model} did not answer: {cause}")


class Examiners(NamedTuple):
    reader: Llm
    judge: Llm

    def examine(self, histories: Sequence[History], results: Sequence[list[Hit]]) -> list[Json]:
        """Answer and judge each question. `results` are in the order of the questions."""
        owners = [history for history in histories for _ in history.questions]
        questions = [question for history in histories for question in history.questions]
        with httpx.Client(timeout=180) as http, ThreadPoolExecutor(_AT_ONCE) as pool:
            return list(pool.map(partial(self._one, http), owners, questions, results))

    def _one(self, http: httpx.Client, history: History, question: Json, hits: list[Hit]) -> Json:
        reply = self.reader.ask(http, _READ, _excerpts(history, question, hits))
        verdict = self.judge.ask(
            http,
            f"{_RULES.get(question.get('kind', ''), _WHOLE)} Is it right? Say only yes or no.",
            f"Question: {question['question']}\n\nReference: {question['answer']}\n\n"
            f"Reply: {reply}",
        )
        return {"id": question.get("id"), "reply": reply, "correct": "yes" in verdict.lower()}


def examiners(histories: Sequence[History]) -> Examiners:
    """Read the two LLMs from the environment. The judge defaults to the reader."""
    url, model, key = _variables("READER")
    if not url or not model:
        sys.exit("Set COMPARE_READER_URL and COMPARE_READER_MODEL, and COMPARE_READER_KEY if any.")
    for history in histories:
        if not all("answer" in question for question in history.questions):
            sys.exit(f"{history.user} has a question without an answer to judge by.")
    judge_url, judge_model, judge_key = _variables("JUDGE")
    # The reader's key goes to no other server.
    judge_key = judge_key or (None if judge_url else key)
    judge = Llm((judge_url or url).rstrip("/"), judge_model or model, judge_key)
    return Examiners(Llm(url.rstrip("/"), model, key), judge)


def _variables(role: str) -> list[str | None]:
    return [os.environ.get(f"COMPARE_{role}_{name}") for name in ("URL", "MODEL", "KEY")]


def _excerpts(history: History, question: Json, hits: list[Hit]) -> str:
    """Build the reader's prompt, oldest hit first.

    Every system's hits are dated from the history.
    """
    times = {turn["id"]: turn["at"] for turn in history.turns}
    dated = [(times.get(next(iter(hit.turn_ids), ""), "undated"), hit.text) for hit in hits]
    today = question.get("asked_at") or history.turns[-1]["at"]
    excerpts = [f"[{at}]\n{text}" for at, text in sorted(dated)]
    return "\n\n".join([*excerpts, f"Today: {today}", f"Question: {question['question']}"])
