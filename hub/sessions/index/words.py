"""Text as FTS5 is given it, and typed words as its terms. Nothing that is typed is syntax."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import cache
from itertools import filterfalse
from typing import NamedTuple

from schemas.errors import usage_error
from schemas.text import printable

GAP = "\x1f"
"""Put between words that are written together. Indexed text has no control character of its own."""
MOST_WORDS = 64

# Thai, Lao, kana, Chinese characters and Hangul: each character is indexed as a word.
_UNSPACED = (
    "\u0e01-\u0e30\u0e32\u0e33\u0e40-\u0e46\u0e81-\u0eb0\u3005-\u3007\u3041-\u3096\u30a1-\u30fa\u30fc"
    "\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U0003134f"
)
_PARTICLES = "的了和与與在是把被对對을를이가은는의에도로과와"
_FILLERS = frozenset(
    "a an and are as at be by did do for from had has have how i in is it me my of on or our so that the "  # noqa: SIM905
    "this to was we were what when where which who why with you".split()
)
_LEAD_IN = (
    r"(?i)^(?:that|the) (?:session|chat|conversation|time)(?: (?:from|on))?"
    r"(?: last \w+| \w+day| this \w+|(?: \w+){2,3} ago)? (?:where|when|in which|about) (?=\S)"
)
_HUMP = re.compile(r"(?=[A-Z])(?:(?<=[a-z0-9])|(?<=[A-Z])(?=.[a-z]{2}))")
_ONLY_ALPHANUMERIC = bytes(byte if bytes([byte]).isalnum() else 32 for byte in range(256))
_LONGEST_IDENTIFIER = 60


class Term(NamedTuple):
    typed: str
    expression: str


def spaced(text: str) -> str:
    return text if text.isascii() else _unspaced_run().sub(lambda run: GAP.join(["", *run[0], ""]), text)


def without_humps(text: str) -> str:
    return GAP.join(_HUMP.split(text))


def indexed_form(text: str) -> str:
    """`parseConfig` is found whole and by its parts, which follow the text."""
    words: Iterable[bytes] = text.encode().translate(_ONLY_ALPHANUMERIC).split()
    for is_plain in (bytes.islower, bytes.isdigit, bytes.istitle, bytes.isupper):
        words = filterfalse(is_plain, words)
    humped = b" ".join(word for word in dict.fromkeys(words) if len(word) <= _LONGEST_IDENTIFIER)
    return f"{spaced(text)}\n{without_humps(humped.decode())}" if humped else spaced(text)


def terms_of(typed: str, occurs: Callable[[str], bool], *, in_pairs: bool = False) -> list[Term]:
    """`occurs` tells whether the index has an expression, by which words without spaces are told apart.

    `in_pairs` cuts those into the shortest pieces, not the longest.
    """
    text = re.sub(_LEAD_IN, "", unicodedata.normalize("NFC", printable(typed)))
    pieces = re.findall(r'["“”「]([^"“”「」]*+)["“”」]|([^\s"“”「」，。、；？！]++)', text)
    if len(pieces) > MOST_WORDS or len(text) > 32 * MOST_WORDS:
        raise usage_error(
            f"A search takes at most {MOST_WORDS} words and {32 * MOST_WORDS:,} characters.",
            "A few of the rarer words find it best.",
        )
    terms = []
    for phrase, word in pieces:
        if phrase:
            terms.append(Term(phrase, _phrase(phrase)))
        elif word.isascii() or not _unspaced_run().search(word) or (not in_pairs and occurs(_phrase(word))):
            terms.append(_word(word))
        else:
            terms += map(_word, _segments(word, occurs, 2 if in_pairs else len(word)))
    terms = [term for term in dict.fromkeys(terms) if any(map(str.isalnum, term.typed))]
    quoted = {phrase for phrase, _ in pieces}
    return [term for term in terms if term.typed in quoted or term.typed.lower() not in _FILLERS] or terms


@cache
def _unspaced_run() -> re.Pattern[str]:
    return re.compile(f"([{_UNSPACED}]++)")


def _phrase(text: str) -> str:
    return f'"{spaced(text)}"'


def _word(word: str) -> Term:
    if re.fullmatch(r"(?=.*\d)[0-9a-f]{7,39}", word):  # a commit, or the start of one
        return Term(word, f"{_phrase(word)}*")
    forms = dict.fromkeys([_phrase(word), _phrase(without_humps(word))])
    if re.match(r"v?\d+\.\d", word):  # a version
        forms = dict.fromkeys(_phrase(start + word.removeprefix("v")) for start in ("", "v"))
    return Term(word, f"({' OR '.join(forms)})")


def _segments(word: str, occurs: Callable[[str], bool], longest: int) -> list[str]:
    """The longest pieces that the index has. What is in none of them stays, unless it is a particle."""
    pieces = []
    for position, run in enumerate(_unspaced_run().split(word)):
        if position % 2 == 0 or len(run) == 1:
            pieces.append(run)
            continue
        while run:
            length = 1
            while length < min(len(run), longest) and occurs(_phrase(run[: length + 1])):
                length += 1
            if length == 1 and (run[0] in _PARTICLES or "\u3041" <= run[0] <= "\u3096"):
                run = run[1:]
                continue
            length = 2 if length == 1 else length
            pieces.append(run[:length])
            run = run[length:]
    return pieces or [word]
