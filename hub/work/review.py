"""Get a second opinion: find the work and its author, and choose another agent to read it."""

from pathlib import Path

from hub.agents.models import on_agent
from hub.tasks.prompts import caller
from hub.tasks.review import Subject as Subject
from hub.tasks.review import find_subject
from hub.work.choosing import choose
from hub.work.person import Person
from schemas.task import PromptPart, Severity

_FOCUS = "Look above all at the following. Anything else that is serious still counts."


def prepare_review(
    reference: str | None,
    cwd: Path,
    person: Person,
    *,
    agent: str | None = None,
    model: str | None = None,
    base: str | None = None,
    focus: str | None = None,
    fail_on: Severity | None = None,
) -> Subject:
    """Its `spec` is ready to run, and its `notes` say where the review will fall short."""
    subject = find_subject(reference, cwd, base)
    subject.spec.model, subject.spec.fail_on = model, fail_on
    spec = subject.spec = on_agent(subject.spec, agent)
    spec.agent = choose(
        spec.agent, Path(spec.cwd), person, avoid=[subject.author] if subject.author else []
    ).agent
    if spec.agent == subject.author:
        subject.notes.append(f"{spec.agent} wrote this work, so this is no second opinion.")
    if focus and focus.strip():
        spec.prompt += [PromptPart("harness", _FOCUS), PromptPart(caller(), focus)]
    return subject
