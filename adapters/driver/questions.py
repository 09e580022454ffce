"""A question that an agent puts during a task, where waiting for an answer would hang it."""

from adapters.shapes import Json, as_text
from schemas.events import Notice
from schemas.text import one_line

NOBODY_ANSWERS = (
    "Nobody can answer during this task. Go on with the most reasonable assumption and say which,"
    " or end your turn with the question."
)


def unanswered(label: str, questions: list[Json]) -> Notice:
    asked = one_line(" ".join(as_text(question.get("question")) for question in questions), 400)
    return Notice(text=f"{label} asked, and was told to decide for itself: {asked}", level="warning")
