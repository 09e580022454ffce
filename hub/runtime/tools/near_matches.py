"""Where an old_string that is not in the file was meant to be, and what stands in for text left out."""

import re
from collections import Counter
from dataclasses import dataclass
from difflib import get_close_matches

MOST_SHOWN = 20
MOST_COMPARED = 20_000
_NUMBER = re.compile(r"^(?:[\w./-]+:(?=\d+: )| *)\d+(?:\t|→|: ?| ?\| ?| |$)")
_COMMENT = re.compile(r"\s*(?:#|//|\{?/\*|<!--|--|;|\(|\[|(?=\.\.\.|…))")
_ELLIPSIS = re.compile(r"\.\.\.(?!\w)|…")
_THE_REST = r"(?:keep )?(?:the |all |your )?(?:rest|remainder|remaining|existing|previous|other|original)\b"
_AS_IT_WAS = r"(?:unchanged|the same|as before|as is|omitted|for brevity|goes here)\b"
_LEFT_OUT = re.compile(
    rf"(?:{_THE_REST}|everything else).*{_AS_IT_WAS}(?: \w+){{0,2}}$|(?:code )?(?:unchanged|same as before)$"
    r"|(?:the )?rest of (?:the |your )?(?:file|code|class|function|implementation)(?: here)?$"
)


@dataclass(frozen=True)
class NearMatch:
    """The lines from `start` to before `end` become `new`."""

    start: int
    end: int
    new: list[str]


def near_match(lines: list[str], old: str, new: str) -> NearMatch | None:
    """The one run of whole lines that is `old`, but for line numbers and the space around each line."""
    olds, news = re.split(r"\r?\n", old), re.split(r"\r?\n", new)
    if not old.strip():
        return None
    starts = _starts(lines, olds)
    if not starts and all(_NUMBER.match(line) for line in olds if line.strip()):
        olds = [_NUMBER.sub("", line) for line in olds]
        if _NUMBER.match(new.lstrip("\r\n")):
            news = [_NUMBER.sub("", line) for line in news]
        starts = _starts(lines, olds)
    if len(starts) != 1:
        return None
    for edge in (0, -1):
        while not olds[edge].strip():
            del olds[edge]
            if news and not news[edge].strip():
                del news[edge]
    start, end = starts[0], starts[0] + len(olds)
    indented = _indented(news if new else [], olds, lines[start:end])
    if indented is None or indented == [line.removesuffix("\r") for line in lines[start:end]]:
        return None  # what was passed over may be the very change that was meant
    return NearMatch(start, end, indented)


def is_made_elsewhere(lines: list[str], match: NearMatch, new: str) -> bool:
    """An edit that is sent twice finds its own result, and must not go on to a line that looks alike."""
    others = [*lines[: match.start], "\0", *lines[match.end :]]
    wanted = "\n".join(line.rstrip() for line in new.split("\n")).strip("\n")
    return bool(wanted) and f"\n{wanted}\n" in "\n".join(["", *map(str.rstrip, others), ""])


def _starts(lines: list[str], olds: list[str]) -> list[int]:
    """Of the first two matches."""
    wanted = "\n".join(line.strip() for line in olds).strip()
    text = "\n".join(["", *(line.strip() for line in lines), ""])
    first = text.find(f"\n{wanted}\n") if wanted else -1
    found = (first, text.find(f"\n{wanted}\n", first + 1)) if first >= 0 else ()
    return [text.count("\n", 0, at) for at in found if at >= 0]


def _indented(news: list[str], olds: list[str], real: list[str]) -> list[str] | None:
    """`news`, indented as the file is. None unless one shift and one scale turn `olds` into `real`."""
    pairs = {(_indent(old), _indent(line)) for old, line in zip(olds, real, strict=True) if old.strip()}
    if all(old == line for old, line in pairs) and not _has_other_indents(news, real):
        return news
    widths = sorted((len(old), len(line)) for old, line in pairs)
    (low, base), (high, top) = widths[0], widths[-1]
    kinds = set("".join(line for _, line in pairs)) or set("".join(map(_indent, news))) or {" "}
    if len(kinds) > 1:
        return None
    if high > low:
        scale = (top - base) / (high - low)
    else:  # one level says nothing of how wide a level is, unless both are of the same character
        scale = 1 if set("".join(map(_indent, [*olds, *news]))) <= kinds else base / low if low else 0.25
    if scale <= 0 or any(base + (old - low) * scale != line for old, line in widths):
        return None
    placed = [(base + (len(_indent(line)) - low) * scale, line.lstrip(" \t")) for line in news]
    if any(text and (width < 0 or width % 1) for width, text in placed):
        return None
    return [text and min(kinds) * int(width) + text for width, text in placed]


def _has_other_indents(news: list[str], real: list[str]) -> bool:
    own = set("".join(map(_indent, real)))
    return bool(own) and not set("".join(map(_indent, news))) <= own


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))] if line.strip() else ""


def nearest_lines(lines: list[str], old: str) -> range:
    """The run of lines that shares most with `old`. It is empty if none is like it."""
    olds = [line.strip()[:200] for line in old.strip().split("\n")][:MOST_SHOWN]
    bare = [line.strip()[:200] for line in lines]
    places = {line: at for at, line in enumerate(olds) if len(line) > 3}
    if places.keys().isdisjoint(bare):
        longest = max(olds, key=len)
        words = set(re.findall(r"\w+", longest))
        shared = Counter(
            {line: len(words.intersection(re.findall(r"\w+", line))) for line in bare[:MOST_COMPARED]}
        )
        likely = [line for line, _ in shared.most_common(200) if line]
        places = dict.fromkeys(get_close_matches(longest, likely, 1), olds.index(longest))
    votes = Counter(at - places[line] for at, line in enumerate(bare) if line in places)
    if not votes:
        return range(0)
    start = votes.most_common(1)[0][0]
    return range(max(0, start - 1), min(len(lines), start + len(olds) + 1))


def placeholder(before: str, after: str) -> str | None:
    """A new line such as `# ... rest unchanged`, in a change that drops lines."""
    had, has = ({line.strip() for line in text.splitlines()} - {""} for text in (before, after))
    if had <= has:
        return None
    for line in sorted(has - had):
        if len(line) > 160 or not _COMMENT.match(line):
            continue
        words = " ".join(re.findall(r"\w+", line.lower()))
        if _LEFT_OUT.match(words):
            return line
        if _ELLIPSIS.search(line) and (
            re.match(rf"{_THE_REST}|.*\b{_AS_IT_WAS}", words) if words else len(has) * 2 < len(had)
        ):
            return line
    return None
