"""A brief weighs every sentence, so a few vast messages would take minutes and gigabytes."""

from dataclasses import replace

from schemas.text import head_and_tail
from schemas.transcript import Transcript

MOST_SENTENCES = 200_000
MOST_TEXT = 16_000_000
KEPT = 2_000
_ENDINGS = ("\n", ". ", "! ", "? ", "; ", "。", "！", "？")


def shortened(transcript: Transcript) -> Transcript:
    """The latest long messages stay whole. One that would take them past the limits loses its middle."""
    sentences = length = cut = 0
    entries = []
    for entry in reversed(transcript.entries):
        if len(entry.text) > KEPT:
            count = sum(map(entry.text.count, _ENDINGS))
            if sentences + count > MOST_SENTENCES or length + len(entry.text) > MOST_TEXT:
                entry, cut = replace(entry, text=head_and_tail(entry.text, KEPT)), cut + 1
            else:
                sentences, length = sentences + count, length + len(entry.text)
        entries.append(entry)
    if not cut:
        return transcript
    warning = (
        f"Only the start and end were read of very long messages: {cut:,}. `aahub sessions show` has all."
    )
    return replace(transcript, entries=entries[::-1], warnings=[*transcript.warnings, warning])
