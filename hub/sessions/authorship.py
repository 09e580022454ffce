"""A CLI stores all that aahub sent as one user message. This gives each part of it back to its author."""

import re
from dataclasses import replace

from hub.store.authorship import ENOUGH_TO_TELL, SentPrompt, ending_of, packed, sent_to
from schemas.transcript import Entry, Transcript, is_prompt, number_turns

_LONGEST_PREFIX = 10  # an adapter may put a fixed word in front


def relabel(transcript: Transcript) -> Transcript:
    if transcript.is_kept:  # it was split before it was redacted, and would no longer be recognised
        return transcript
    sent = sent_to(transcript.agent, transcript.id, transcript.cwd)
    if not sent:
        return transcript
    prompts = [prompt for prompt in sent if not prompt.is_refusal]
    refusals = [prompt for prompt in sent if prompt.is_refusal]
    entries: list[Entry] = []
    after_call = False
    for entry in transcript.entries:
        reasons = _reasons_in(entry, refusals) if after_call or entry.kind == "feedback" else []
        entries += reasons or _parts_of(entry, prompts)
        after_call = entry.kind in ("tool_call", "tool_result") or (
            after_call and (bool(reasons) or entry.author == "harness")
        )
    return replace(transcript, entries=number_turns(entries))


def has_typed_prompt(transcript: Transcript) -> bool:
    """Whether the user wrote in it after the first prompt, and not through aahub."""
    if transcript.is_kept:
        return False
    sent = sent_to(transcript.agent, transcript.id, transcript.cwd)
    for entry in filter(is_prompt, transcript.entries):
        if entry.turn > 1 and entry.author == "human" and entry.kind != "feedback":
            text = packed(entry.text)
            if not any(ending_of(text, prompt.length) == prompt.ending for prompt in sent):
                return True
    return False


def _reasons_in(entry: Entry, refusals: list[SentPrompt]) -> list[Entry]:
    """The reasons for refusing calls that end this entry, without the adapter's own words before them."""
    if entry.author in ("model", "tool"):
        return []
    reasons: list[Entry] = []
    text = packed(entry.text)
    while found := next((each for each in refusals if ending_of(text, each.length) == each.ending), None):
        text = text[: -found.length]
        reasons[:0] = _split(entry, len(text), found)
    return [replace(reason, kind="feedback") if reason.author == "human" else reason for reason in reasons]


def _parts_of(entry: Entry, sent: list[SentPrompt]) -> list[Entry]:
    """A prompt that is found is taken out of `sent`: the same words later on may be the user's."""
    if entry.author in ("model", "tool") or entry.kind not in ("message", "command", "shell"):
        return [entry]
    text = packed(entry.text)
    alike = [prompt for prompt in sent if ending_of(text, prompt.length) == prompt.ending]
    for prompt in alike:
        if 0 <= (prefix := len(text) - prompt.length) <= _LONGEST_PREFIX:
            sent.remove(prompt)
            return _split(entry, prefix, prompt)
    changed = any(prompt.length >= ENOUGH_TO_TELL and {*dict(prompt.parts)} != {"human"} for prompt in alike)
    return [replace(entry, author="unknown") if changed and entry.author == "human" else entry]


def _split(entry: Entry, prefix: int, prompt: SentPrompt) -> list[Entry]:
    parts = []
    start = _after(entry.text, 0, prefix)
    for author, length in prompt.parts:
        end = _after(entry.text, start, length)
        parts.append(replace(entry, author=author, text=entry.text[start:end].strip(), kind="message"))
        start = end
    return parts


def _after(text: str, start: int, count: int) -> int:
    """The position after `count` more characters that are not white space."""
    found = re.compile(rf"(?:\s*+\S){{{count}}}+").match(text, start)
    return found.end() if found else len(text)
