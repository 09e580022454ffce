"""What the English words around a call, or in its place, say that the model meant."""

import re

_INTENT = re.compile(
    r"(?:(?:ok|okay|now|next|first|then|so),? )*"
    r"(?:let me|let's|i'll|i will|i need to|i'm going to|i am going to) "
    r"(?:(?:now|first|also|just|try to|start by|go ahead and|proceed to) )*"
    r"(?:fix|check|read|look|run|edit|updat|writ|creat|add|search|open|apply|mak|chang|implement|us|call"
    r"|examin|inspect|verify|test|list|find|modify|remov|replac|see|try|explor|execut)(?:e|n?ing)?\b"
)
_DEPENDS = re.compile(
    r"\b(?:once|when|after|if you|unless|until|from now|next time|in future|going forward)\b|\?"
)
_EXAMPLE = r"\b(?:examples?|e\.g|for instance)\b(?![./_]\w)"
_LEADS_IN = r"(?:.*[^.!])?$"  # after a full stop, the sentence was about the work and not about the call
_SHOWS = re.compile(
    rf"(?:{_EXAMPLE}|\blike (?:this|so)\b|\bsuch as\b|\byou (?:can|could)\b){_LEADS_IN}"
    r"|\b(?:(?:do|will|must|should) not|don't|won't|never) (?:run|call|execute|do|send) (?:th[ie]|it)"
    r"|\bavoid (?:this|these)\b"
)
_HEDGE = r"(?:\b(?:looks? like|could|syntax|as follows|contains|says|never|not|avoid)|n't)\b(?![./_]\w)"
_HEDGES = re.compile(rf"\bwould\b|\?$|{_HEDGE}{_LEADS_IN}")
_ASKS_TO_SEE = re.compile(
    r"\b(?:example|sample|show|print|explain|how|what)\b[^.\n]{0,80}\btool[ _-]?calls?\b"
    r"|\b(?:example|sample|show me an?)\b[^.\n]{0,40}\bfunction[ _-]?calls?\b"
    r"|\b(?:not|don['\u2019]t|without) (?:run|execut|call)\w* (?:it|anything|any tool)",
    re.IGNORECASE,
)


def announces_work(text: str) -> bool:
    """Whether the last sentence says what the model is about to do."""
    last = _last_sentence(text)
    return bool(_INTENT.match(last)) and not _DEPENDS.search(last)


def stops_short(reply: str) -> bool:
    """Whether something was to follow. A colon says so in any language."""
    return announces_work(reply) or reply.rstrip("*\r\n ").endswith((":", "\uff1a"))


def introduces_example(lead: str) -> bool:
    return bool(_SHOWS.search(_last_sentence(lead)))


def casts_doubt(lead: str) -> bool:
    """Whether the call that follows may be only spoken of."""
    is_hedged = _HEDGES.search(_last_sentence(lead)) and not announces_work(lead)
    return bool(is_hedged or introduces_example(lead) or re.search(_EXAMPLE, lead.lower()))


def asks_to_see_a_call(request: str) -> bool:
    return bool(_ASKS_TO_SEE.search(request))


def _last_sentence(text: str) -> str:
    last = re.split(r"(?<!e\.g)[.!]\s+|\n", text.strip()[-500:])[-1]
    return last.lower().replace("\u2019", "'").strip("* ")
