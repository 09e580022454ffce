"""Secrets that are known by their form, or by the syntax around them."""

import re
from collections.abc import Callable, Iterator

from briefs.finders.values import Span, is_placeholder, looks_random
from briefs.lexicon import word_set

_PREFIXES = word_set(
    "sk- sk_live_ sk_test_ rk_live_ rk_test_ whsec_ ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- glrt- gldt- "
    "xoxa- xoxb- xoxe- xoxp- xoxr- xoxs- xapp- AIza ya29. GOCSPX- hf_ npm_ pypi- SG. dop_v1_ doo_v1_ gsk_ "
    "xai- pplx- r8_ shpat_ shpss_ shpca_ sq0atp- sq0csp- lin_api_ ntn_ secret_ sbp_ sb_secret_ hvs. dapi "
    "dckr_pat_ ATATT tskey- nvapi- tvly- figd_ PMAK- sntrys_ sntryu_ glsa_ dp.pt. dp.st. lsv2_ pcsk_ "
    "AGE-SECRET-KEY- AKIA ASIA LTAI AKID"
)
VENDOR_HINT = r"(?-i:{})[\w-]{{12}}".format("|".join(sorted(_PREFIXES)))
_UNMISTAKABLE = tuple(word_set("sk-ant- sk-proj- sk_live_ sk_test_ gh github glpat xox AIza AKIA"))
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%3D))"


def groups(pattern: str) -> Callable[[str], Iterator[Span]]:
    """A finder for patterns whose last group that took part is the secret."""

    def find(text: str) -> Iterator[Span]:
        for match in re.compile(pattern).finditer(text):
            if not is_placeholder(match[match.lastindex or 0]):
                yield match.span(match.lastindex or 0)

    return find


def private_keys(text: str) -> Iterator[Span]:
    """A key that was cut short, at either end, is a secret too."""
    start, floor = None, 0
    marks = re.compile(r"-{4,5} ?(BEGIN|END) [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)? ?-{4,5}")
    body = re.compile(r"(?:(?:\s|\\[nr]|>)*+(?:[A-Za-z0-9+/=]{16,}+|(?:Proc-Type|DEK-Info):[^\n\\]*+))*+")
    for mark in [*marks.finditer(text), None]:
        if mark and mark[1] == "END":
            if start:
                yield start.start(), mark.end()
            else:
                lines = re.compile(r"(?:\s|n\\)*+[A-Za-z0-9+/=]*+(?:(?:\s|n\\)++[A-Za-z0-9+/=]{40,}+)*+")
                before = lines.match(text[floor : mark.start()][::-1])
                yield mark.start() - (before.end() if before else 0), mark.end()
            start, floor = None, mark.end()
            continue
        if start and (rest := body.match(text, start.end())):
            yield start.start(), rest.end()
        start = mark


def vendor_keys(text: str) -> Iterator[Span]:
    prefixes = "|".join(re.escape(prefix) for prefix in sorted(each for each in _PREFIXES if each in text))
    if not prefixes:
        return
    for match in re.finditer(
        rf"{_WORD_START}(?:{prefixes})([\w-]{{12,}}+(?:\.[\w-]{{16,}}+)*+=*+)", text, re.A
    ):
        longest = max(re.split("[-_]", match[1]), key=len)
        dense = len(longest) >= 24 or (len(longest) >= 10 and looks_random(longest))
        if dense or (match[0].startswith(_UNMISTAKABLE) and len(match[1]) >= 16):
            yield match.span()
