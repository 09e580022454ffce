"""Telling a secret's value from a placeholder, a reference or prose."""

import re

from briefs.lexicon import word_set

Span = tuple[int, int]

NOT_A_VALUE = word_set(
    "true false null none nil undefined yes no on off str string int number bool boolean bytes any optional "
    "secretstr text varchar await new self this a an the not in at to for of is it its that what which and "
    "or but if as by be too so now still also just only never always must should can will do does don't use "
    "we i you my our your their there here from with under inside via over very already being required "
    "include omit inherit bearer basic one less more like out"
)
_SAID_OF_A_SECRET = word_set(
    "same wrong right correct incorrect invalid valid empty blank bad good fine ok okay weak strong short "
    "long set sent kept read shown hidden lost gone stale visible plain plaintext sensitive mandatory "
    "unknown different present absent known given taken written broken part safe secure insecure hashed "
    "expired missing encrypted stored logged changed rejected accepted ignored hardcoded masked leaked "
    "needed unchanged reset"
)


def looks_random(value: str) -> bool:
    has_digit, has_letter = any(map(str.isdigit, value)), any(map(str.isalpha, value))
    capitals = sum(map(str.isupper, value))
    return len(value) >= 6 and has_letter and (has_digit or 0.3 < capitals / len(value) < 0.7)


def is_placeholder(value: str) -> bool:
    """A variable, a template, or what stands for a secret in an example or after masking."""
    return not value.strip("*.…x") or bool(
        re.compile(
            r"\$[{(]|\$[A-Z_]+[A-Z0-9_]*$|\$[a-z_]+$|\{|<|%\w+%|%[s(]|%[+#]?[vqdr]$|\w{0,12}\$?\{\w.*\}$"
            r"|(?:\[?REDACTED\]?|\.{3})(?:$|\\)|[A-Za-z]{1,10}[-_.=](?:x{3,}|X{3,}|\*{3,}|\.{3}|…)$"
            r"|(?i:your[-_][a-z_-]{0,30}(?:key|token|secret|password|here))$"
        ).match(value)
    )


def is_type(value: str, following: str) -> bool:
    """Whether what stands after `name:` declares a type. A lone `SuperSecret` is a password."""
    known = (
        r"(?:Big)?(?:Ui|I)nt\d\d?Array|Buffer|Bytes|String|CharSequence|Vec<u8>|&?\[u8\]?|&(?:'\w+ )?str"
        r"|(?:[A-Z][a-z]++|[A-Z]{2,5}(?=[A-Z]))+(?:Key|KeyPair|Token|Buffer|Bytes|String|Str|Type|Credentials?)"
    )
    if re.compile(rf"(?:{known})(?:\[\])?[?!]?(?:[,;)].*)?").fullmatch(value):
        return True
    return bool(re.fullmatch("(?:[A-Z][a-z]++)+", value)) and following.startswith((" | ", " = "))


def is_prose(word: str, *, goes_on: bool) -> bool:
    """Whether a word after "password is" describes the password. `goes_on`: more words follow it."""
    word = word.rstrip(".,;:!?)").lower()
    inflected = goes_on and word.isalpha() and word.endswith(("ed", "ing", "ly", "able"))
    return word in NOT_A_VALUE or word in _SAID_OF_A_SECRET or inflected


def is_reference(value: str) -> bool:
    """A switch, a file or a setting, which only refers to the secret."""
    if value.lower() in ("true", "false", "null", "none") or (value.isdigit() and len(value) < 4):
        return True
    return bool(
        re.match(r"(?:os|process|env|self|this|settings|config|secrets|var)\.|[~.]{1,2}/|[\[(=]", value)
    )
