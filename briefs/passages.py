"""A message cut into sentences that were typed and blocks that were pasted."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from briefs.lexicon import word_set
from briefs.word_cues import Kind, classify, is_request, words

_MACHINE_LINE = re.compile(
    r"\s*+(?:\[?\d{4}[-/]\d\d[-/]\d\d[T ]\d|\[?\d\d:\d\d:\d\d|\[[\w:./ -]{1,30}\](?![(\w])"
    r"|(?:ERROR|WARN(?:ING)?|INFO|DEBUG|TRACE|FATAL|FAIL(?:ED)?|PASS(?:ED)?|npm (?:ERR|WARN|warn|error))\b"
    r"|(?:[\w.]*(?:Error|Exception|Warning)|error|warning|fatal|panic|hint|note)(?:\[\w+\])?: |Traceback "
    r"|File \"|at \S+(?: \(|:\d)|E {2,}|[$❯⎿│|+}{\])] |[}{\])][,;)]*$|@@ |diff --git|//|/\*|#include|#!"
    r"|<[/\w][^>]*>$"
    r"|[=_*-]{4}|[\w./\\-]++:\d++[:)]|\"[^\"]++\": |[\w.\[\]]++ [:+]?= \S"
    r"|(?:def|class|func|fn|function) \w++ ?[(:{<]|(?:const|let|var) \w++ ?[=:]|import [\w.]++$"
    r"|from \S++ import )"
)
_SENTENCE_END = re.compile(
    r"(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)(?<!\betc)[.!?][\"')”]?(?= +[^\s.])|[。！？][”」）]?"
)
_BULLET = re.compile(r"\s*+(?:[-•]|\*(?!\*)|\d{1,3}[.)、]) ?")
_WITHOUT_SIGNS = str.maketrans("", "", '0123456789=:/|%()[]{}<>_"\\')
_LONGEST_SENTENCE = 600
_CANNOT_END = word_set("a an the and or but of to in for with from by is are be not never don't if when")


class Span(NamedTuple):
    start: int
    end: int
    pasted: bool = False


def is_bullet(text: str) -> bool:
    return bool(_BULLET.match(text))


def split_passages(text: str) -> list[Span]:
    """Each typed sentence, and each run of pasted lines."""
    spans: list[Span] = []
    for block in paragraphs(text):
        if not block.pasted:
            spans += sentences(text, block.start, block.end)
        elif spans and spans[-1].pasted:
            spans[-1] = Span(spans[-1].start, block.end, True)
        else:
            spans.append(block)
    return spans


def _is_data(line: str) -> bool:
    return len(line) > 400 and line.isascii() and line.count(" ") < len(line) / 25


@lru_cache(maxsize=64)
def paragraphs(text: str) -> list[Span]:
    """Each paragraph or list item, with wrapped lines joined, and each pasted line."""
    if "\n" not in text:
        return [Span(0, len(text), _is_data(text))]
    lines = text.split("\n")
    blocks: list[Span] = []
    position, previous = 0, ""
    for line, pasted in zip(lines, _pasted_lines(lines), strict=True):
        end = position + len(line.rstrip())
        if line.strip():
            if blocks and not (pasted or blocks[-1].pasted) and _is_wrapped(previous, line):
                blocks[-1] = Span(blocks[-1].start, end)
            else:
                blocks.append(Span(position, end, pasted))
        position, previous = position + len(line) + 1, line.rstrip()
    return blocks


def _is_wrapped(before: str, line: str) -> bool:
    """Whether a line goes on from the one before it, as against following one that has no full stop."""
    if not before or before[-1] in ".!?:。！？" or not line.lstrip()[0].islower():
        return False
    return len(before) > 65 or before[-1] == "," or before.rpartition(" ")[2] in _CANNOT_END


def _is_output(line: str) -> bool:
    if _MACHINE_LINE.match(line):
        return True
    signs = len(line) - len(line.translate(_WITHOUT_SIGNS))
    return signs > max(4, len(line) / 6) and not is_bullet(line) and not _reads_as_typed(line)


def _reads_as_typed(line: str) -> bool:
    """Words and little else, in any language."""
    letters = sum(character.isalpha() or character == " " for character in line[:200])
    is_prose = letters >= 0.8 * len(line[:200]) and not any(mark in line for mark in "=:|\t")
    return (is_prose and len(words(line)) >= 3) or classify(line) >= Kind.PREFERENCE or is_request(line)


def _pasted_lines(lines: list[str]) -> list[bool]:
    marks: list[bool] = []
    fenced = False
    fences_left = sum(line.lstrip().startswith(("```", "~~~")) for line in lines)
    for line in lines:
        if line.lstrip().startswith(("```", "~~~")):
            fences_left -= 1
            fenced = not fenced and fences_left > 0  # one that is never closed must not hide typed text
            marks.append(True)
            continue
        indented = line.startswith(("    ", "\t")) and not is_bullet(line) and bool(line.strip())
        code_end = line.endswith(("{", ");", "};")) and not is_bullet(line)
        marks.append(fenced or indented or code_end or _is_data(line) or _is_output(line[:300]))
    for index in range(1, len(lines) - 1):  # between two pasted lines
        line = lines[index]
        if marks[index - 1] and marks[index + 1] and not marks[index] and "```" not in lines[index + 1]:
            marks[index] = line.startswith(("#", " ", ">")) or not _reads_as_typed(line)
    # One such line among typed ones is more likely typed: "note: we use pnpm".
    near = [False, *marks, False]
    return [marks[n] and (near[n] or near[n + 2] or _is_data(line)) for n, line in enumerate(lines)]


def sentences(text: str, start: int, end: int) -> Iterator[Span]:
    bullet = _BULLET.match(text, start, end)
    ticks, counted_to = 0, start
    stops = [found.end() for found in _SENTENCE_END.finditer(text, bullet.end() if bullet else start, end)]
    for stop in [*stops, end]:
        ticks, counted_to = ticks + text.count("`", counted_to, stop), stop
        if ticks % 2 and stop < end and stop - start < 300:
            continue
        while stop - start > _LONGEST_SENTENCE:
            cut = _clause_end(text, start)
            yield Span(start, cut)
            start = cut
        if text[start:stop].strip():
            yield Span(start, stop)
        start = stop


def _clause_end(text: str, start: int) -> int:
    for mark in ("; ", "；", "..", ", ", "，", " and ", " "):
        if (at := text.rfind(mark, start + 100, start + _LONGEST_SENTENCE)) > 0:
            return at + (0 if mark[0] == " " else len(mark.rstrip()))
    return start + _LONGEST_SENTENCE
