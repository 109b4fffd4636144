"""Calibrates an embedder on a few fixed texts, so that the default's thresholds hold for it too.

Unrelated texts have a cosine of 0.75 by one model, and of 0.05 by another.
"""

from collections.abc import Sequence

import numpy as np

from afterword.inference.protocols import Scale
from afterword.inference.runtime import Vector

BLANK_QUERIES = (
    *("what", "why", "which one", "where is it", "how do I do it?"),
    *("when did that happen?", "who said that?", "tell me about it"),
)
_PAIRS = {
    "which database do we use": "We keep the orders in Postgres, with a read replica for reports.",
    "why did the deploy fail": "The release was rolled back because a migration locked a table.",
    "how do users sign in": "Login goes through OAuth, and the session cookie lasts a week.",
    "what is slow on the dashboard": "The chart sends one query for each row, which takes 9 s.",
    "how are packages installed": "Use pnpm in this repository; the lock file is checked in.",
    "who owns billing": "Priya took over invoices and payments when the team was split.",
    "what fixed the flaky test": "It failed at random until we froze the clock in the fixture.",
    "where do the logs go": "Each service writes JSON lines, which are shipped to Loki.",
    "what is the retry policy": "A webhook is sent again five times, with exponential backoff.",
    "when is my trip to Japan": "I booked the flights to Tokyo for the second week of April.",
    "what can I not eat": "I have been allergic to peanuts and shellfish since I was a child.",
    "how is the code formatted": "We indent with four spaces, and the linter wraps at 100 columns.",
    "what caused the memory leak": "The heap grew because event listeners were never removed.",
    "how do we name branches": "Start a git branch with the ticket's number, and squash on merge.",
    "what sport do I do": "On Sundays I go running by the river to train for a marathon.",
    "how are images resized": "Uploads become WebP thumbnails in three widths, in the worker.",
}
QUERIES, PASSAGES = tuple(_PAIRS), tuple(_PAIRS.values())
# These are what `levels` returns for the default embedder.
DEFAULT_LEVELS = (0.3694, 0.4187)
# A model that can hardly tell the pairs apart must not have its noise magnified.
_LEAST_GAP = 0.01


def subject_of(query: Vector, blank: Vector) -> Vector:
    """Returns the query's vector minus half the vector of a question that has no subject.

    Passages such as "ok" and "👍" are near that blank question, and would otherwise be near every
    query. Subtracting all of it costs recall.
    """
    return query - blank / np.float32(2)


def levels(subjects: Sequence[Vector], passages: Sequence[Vector]) -> tuple[float, float]:
    """Returns the mean cosine of a query with a wrong passage, and with its right one."""
    cosines = np.array(subjects) @ np.array(passages).T
    wrong = cosines[~np.eye(len(cosines), dtype=bool)]
    return float(wrong.mean()), float(cosines.diagonal().mean())


def scale_of(subjects: Sequence[Vector], passages: Sequence[Vector]) -> Scale:
    wrong, right = levels(subjects, passages)
    slope = (DEFAULT_LEVELS[1] - DEFAULT_LEVELS[0]) / max(right - wrong, _LEAST_GAP)
    return Scale(slope, DEFAULT_LEVELS[0] - slope * wrong)
