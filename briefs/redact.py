"""Secrets out of text. Every pattern takes linear time, and is compiled only once a text might match it."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import pairwise

from briefs.lexicon import word_set

MASK = "[REDACTED]"

Span = tuple[int, int]

_compiled: Callable[[str], re.Pattern[str]] = cache(re.compile)

_PREFIXES = word_set(
    "sk- sk_live_ sk_test_ rk_live_ rk_test_ whsec_ ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- glrt- gldt- "
    "xoxa- xoxb- xoxe- xoxp- xoxr- xoxs- xapp- AIza ya29. GOCSPX- hf_ npm_ pypi- SG. dop_v1_ doo_v1_ gsk_ "
    "xai- pplx- r8_ shpat_ shpss_ shpca_ sq0atp- sq0csp- lin_api_ ntn_ secret_ sbp_ sb_secret_ hvs. dapi "
    "dckr_pat_ ATATT tskey- nvapi- tvly- figd_ PMAK- sntrys_ sntryu_ glsa_ dp.pt. dp.st. lsv2_ pcsk_ "
    "AGE-SECRET-KEY- AKIA ASIA LTAI AKID"
)
_UNMISTAKABLE = tuple(word_set("sk-ant- sk-proj- sk_live_ sk_test_ gh github glpat xox AIza AKIA"))
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%3D))"
_NAME_HINTS = tuple(word_set("pass pwd _pw secret token key credential auth _pat sig= signature"))
_PASSWORD_WORDS = ("password", "passwd", "passphrase", "passcode", "secret")
_SECRET_WORDS = frozenset({"pass", "pwd", "pw", "credential", "credentials", "secrets", "passwords", "pat"})
_KEY_KINDS = word_set(
    "api access secret private signing encryption auth license master client account app service session "
    "subscription admin deploy consumer shared storage role ssh hmac jwt aes"
)
_ABOUT_A_SECRET = word_set(
    "file path dir name names env var url uri endpoint id ids count type length len size limit field label "
    "header prefix policy regex pattern ttl expiry timeout enabled required error input prompt ref arn "
    "command helper usage budget reset form page provider manager store at in"
)
_NOT_A_VALUE = word_set(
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


def redact(text: str, found: dict[str, str] | None = None) -> str:
    """`text` with each secret replaced by `MASK`. `found` collects each secret with its kind."""
    lower = text.lower()
    for kind, hints, find in _FINDERS:
        if not any(map(lower.__contains__, hints)):
            continue
        pieces, position = [], 0
        for start, end in find(text):
            if start < position or (text.startswith(MASK, start) and end - start <= len(MASK) + 1):
                continue
            pieces += [text[position:start], MASK]
            position = end
            if found is not None:
                found.setdefault(text[start:end], kind)
        text = "".join([*pieces, text[position:]]) if pieces else text
    return text


def _groups(pattern: str) -> Callable[[str], Iterator[Span]]:
    """A finder for patterns whose last group that took part is the secret."""

    def find(text: str) -> Iterator[Span]:
        for match in _compiled(pattern).finditer(text):
            if not _is_placeholder(match[match.lastindex or 0]):
                yield match.span(match.lastindex or 0)

    return find


def _private_keys(text: str) -> Iterator[Span]:
    """A key that was cut short, at either end, is a secret too."""
    start, floor = None, 0
    marks = _compiled(r"-{4,5} ?(BEGIN|END) [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)? ?-{4,5}")
    body = _compiled(r"(?:(?:\s|\\[nr]|>)*+(?:[A-Za-z0-9+/=]{16,}+|(?:Proc-Type|DEK-Info):[^\n\\]*+))*+")
    for mark in [*marks.finditer(text), None]:
        if mark and mark[1] == "END":
            if start:
                yield start.start(), mark.end()
            else:
                lines = _compiled(r"(?:\s|n\\)*+[A-Za-z0-9+/=]*+(?:(?:\s|n\\)++[A-Za-z0-9+/=]{40,}+)*+")
                before = lines.match(text[floor : mark.start()][::-1])
                yield mark.start() - (before.end() if before else 0), mark.end()
            start, floor = None, mark.end()
            continue
        if start and (rest := body.match(text, start.end())):
            yield start.start(), rest.end()
        start = mark


def _vendor_keys(text: str) -> Iterator[Span]:
    prefixes = "|".join(re.escape(prefix) for prefix in sorted(each for each in _PREFIXES if each in text))
    if not prefixes:
        return
    for match in re.finditer(
        rf"{_WORD_START}(?:{prefixes})([\w-]{{12,}}+(?:\.[\w-]{{16,}}+)*+=*+)", text, re.A
    ):
        longest = max(re.split("[-_]", match[1]), key=len)
        dense = len(longest) >= 24 or (len(longest) >= 10 and _looks_random(longest))
        if dense or (match[0].startswith(_UNMISTAKABLE) and len(match[1]) >= 16):
            yield match.span()


def _looks_random(value: str) -> bool:
    has_digit, has_letter = any(map(str.isdigit, value)), any(map(str.isalpha, value))
    capitals = sum(map(str.isupper, value))
    return len(value) >= 6 and has_letter and (has_digit or 0.3 < capitals / len(value) < 0.7)


def _is_placeholder(value: str) -> bool:
    return not value.strip("*.…x") or bool(
        _compiled(r"\$[{(]|\$[A-Z_]+[A-Z0-9_]*$|\$[a-z_]+$|\{|<|%\w+%|%[s(]|\[REDACTED\]$").match(value)
    )


def _is_prose(word: str, *, goes_on: bool) -> bool:
    """Whether a word after "password is" describes the password. `goes_on`: more words follow it."""
    word = word.rstrip(".,;:!?)").lower()
    inflected = goes_on and word.isalpha() and word.endswith(("ed", "ing", "ly", "able"))
    return word in _NOT_A_VALUE or word in _SAID_OF_A_SECRET or inflected


def _name_strength(name: str) -> int:
    """2 for the name of a secret, 1 for one that may be, 0 for any other."""
    words = [word.lower() for word in _compiled(r"[A-Z]++(?![a-z])|[A-Z]?[a-z]++|[A-Z]").findall(name[-80:])]
    if not words or words[-1] in _ABOUT_A_SECRET or name == "PWD":
        return 0
    last = words[-1]
    if last.endswith((*_PASSWORD_WORDS, "token", "apikey", "secretkey", "accesskey", "privatekey")):
        return 2
    if last in _SECRET_WORDS:
        return 2 if len(words) > 1 or (last in ("pass", "pwd") and name != "PASS") else 1
    if (
        last == "key"
        and len(words) > 1
        and words[-2] not in ("public", "primary", "foreign", "cache", "sort")
    ):
        return 2 if words[-2] in _KEY_KINDS else int(name.isupper())
    inner = any(word.endswith((*_PASSWORD_WORDS, "token", "apikey")) for word in words)
    if inner or ("api", "key") in pairwise(words):
        return 2 if name.isupper() and "token" not in words else 1
    return int(last in ("auth", "sig", "signature") or name in ("key", "KEY"))


def _named_values(text: str) -> Iterator[Span]:
    """`NAME=value`, `--name value`, and the same in JSON, YAML, TOML, XML and code."""
    names = _compiled(
        r"(?a)(?<![\w.-])(?:(--[\w-]++) ++(?![-=])|([\w.-]++)(?:\\?[\"'`]\]?|\*\*)?[ \t]{0,20}+"
        r"(?:: ?(?:str|string|String) ?(?==))?(:=|=>|=(?!=)|:(?!:|//)|：|>(?=[^<\s]{1,200}</))"
        r"(?:\*\* )?[ \t]*+)"
    )
    position = 0
    while match := names.search(text, position):
        position = match.end()
        name = match[1] or match[2]
        if not any(hint in f"{name.lower()}=" for hint in _NAME_HINTS):
            continue
        strength = _name_strength(name)
        if strength and (span := _value_after(text, match, strength)):
            yield span
            position = span[1]


def _value_after(text: str, name: re.Match[str], strength: int) -> Span | None:
    start, separator = name.end(), name[3]
    quotes = (
        r"""\\"([^"\n]{0,4000}?)\\"|"((?:[^"\\\n]|\\.){0,4000}+)"|'([^'\n]{0,4000}+)'|`([^`\n]{0,4000}+)`"""
    )
    if quoted := _compiled(quotes).match(text, start):
        value = quoted[quoted.lastindex or 0]
        if _is_placeholder(value) or (strength == 1 and not _is_opaque(value, name[2])):
            return None
        return quoted.span(quoted.lastindex or 0)
    if separator == ":" and (
        block := _compiled(r"[|>][-+]?(?:\n[ \t]++[^\s:]++(?=\n|$))++").match(text, start)
    ):
        return block.span() if strength == 2 else None
    start += text.startswith(("'", '"'), start)  # a quote that was never closed
    word = _compiled(r"[^\s\"'`，。；、]*+")
    head = word.match(text, start, start + 200)
    value = head[0].rstrip(",;.)}") if head else ""
    if (
        not (head and value)
        or _is_placeholder(value)
        or _is_reference(value)
        or _is_expression(head[0], name)
    ):
        return None
    if (strength == 1 and not _is_opaque(value, name[2])) or (not value.isascii() and value.isalpha()):
        return None
    own_line = not text[max(0, name.start() - 40) : name.start()].rpartition("\n")[2].strip(" \t-")
    in_a_sentence = separator in (":", "：", None) and not own_line
    if _is_prose(value, goes_on=True) if in_a_sentence else value.lower() in _NOT_A_VALUE:
        return None
    more_words = bool(re.match(r"[a-z]{1,10} [a-z]", text[start : start + 12]))
    if separator == ":" and more_words and "pass" not in name[2].lower():  # "token: expires after 5m"
        return None
    if (
        separator == ":"
        and own_line
        and name[2].lower().endswith(("passphrase", "password"))
        and value.isalpha()
    ):
        word = _compiled(r"[^\n#,.]*+")
    elif separator == ">":
        word = _compiled(r"[^<]*+")
    elif text[name.start() - 1 : name.start()] in ("?", "&", ";"):
        word = _compiled(r"[^\s\"'`&;]*+")
    whole = word.match(text, start)
    return start, start + len(whole[0].rstrip(",;.)} ") if whole else value)


def _is_opaque(value: str, name: str | None) -> bool:
    least = 20 if name in ("key", "KEY") else 8
    return len(value) >= least and " " not in value and any(map(str.isdigit, value)) and not value.isdigit()


def _is_reference(value: str) -> bool:
    """A switch, a file or a setting, which only refers to the secret."""
    if value.lower() in ("true", "false", "null", "none") or (value.isdigit() and len(value) < 4):
        return True
    return bool(
        re.match(r"(?:os|process|env|self|this|settings|config|secrets|var)\.|[~.]{1,2}/|[\[(=]", value)
    )


def _is_expression(word: str, name: re.Match[str]) -> bool:
    """A call, or a variable where code is written: with spaces around `=`, or among arguments."""
    if re.match(r"[A-Za-z_.:]++[(\[<](?:[^)\]>]*+$|.*[)\]>,;]$)", word):
        return True
    value = word.rstrip(",;)}")
    in_code = value != word or " =" in name[0]
    variable = re.fullmatch(r"[A-Za-z]++(?:[._][A-Za-z]++)++|[a-z]++(?:Token|Key|Secret|Password)", value)
    return value == name[2] or bool(variable and in_code)


def _told_in_words(text: str) -> Iterator[Span]:
    told = _compiled(
        r"(?i)(?:\b(?:(pass(?:word|phrase|code|wd)|pwd?)|secret|token|key|pin|credentials?)"
        r"(?:(?: (?:for|of|to|on|in)(?: [\w@.'/-]{1,40}+){1,4}?)??"
        r"( (?:is|was|to|will be|should be)(?: now| still| just)?:?|'s|:(?= )))? ++"
        r"|(密[码碼]|口令|パスワード|contraseña|passwort|mot de passe|пароль|senha|密[钥鑰]|秘钥|金鑰|令牌"
        r"|token|key)"
        r" ?(?:就?是|改?[为為成]|[设設]置?[为為成]|は|es |ist |est |é |[:：])[:： ]*+)"
        r"(?=[\"“「]([^\"”」\n]{1,200}+)[\"”」]|'([^'\n]{1,200}+)'|`([^`\n]{1,200}+)`|([!-~]{1,400}+))"
    )
    for match in told.finditer(text):
        group = match.lastindex or 0
        value = match[group].rstrip(".,;:?)") if group == 7 else match[group]
        if _is_placeholder(value) or _is_reference(value) or value.startswith(("=", "/", "http")):
            continue
        verb = (match[2] or "").strip()
        certain = (match[1] and verb and verb not in ("to", ":")) or (
            match[3] and match[3].lower() not in ("token", "key")
        )
        if certain:
            secret = group != 7 or not _is_prose(
                value, goes_on=text.startswith(" ", match.start(group) + len(value))
            )
        elif match[1]:
            secret = _looks_random(value) or (bool(verb) and group != 7)
        else:
            kind = text[max(0, match.start() - 20) : match.start()].lower().split()[-1:]
            bare_key = match[0][:3].lower() == "key" and not _KEY_KINDS.intersection(kind)
            least = 20 if not (verb or match[3]) else 16 if bare_key else 6
            secret = len(value) >= least and _looks_random(value) and any(map(str.isdigit, value))
            secret = secret or (bool(verb) and not bare_key and len(value) >= 18 and value.isalpha())
            secret = secret or (match[0].lower().startswith("pin ") and bool(verb) and value.isdigit())
        if secret:
            yield match.start(group), match.start(group) + len(value)


_FINDERS: tuple[tuple[str, tuple[str, ...], Callable[[str], Iterator[Span]]], ...] = (
    ("private key", ("private key",), _private_keys),
    ("JWT", ("eyj",), _groups(r"(?a)(?:(?<![\w-])|(?<=\\n))eyJ[\w-]{6,}+\.[\w-]{2,}+\.[\w.-]*[\w-]")),
    ("API key", ("",), _vendor_keys),
    (
        "webhook",
        ("hooks.slack.com", "/api/webhooks/", ":aa"),
        _groups(
            r"(?a)(?:hooks\.slack\.com/\w++/|/api/webhooks/\d++/)([\w/-]{16,}+)|\d{8,10}:(AA[\w-]{30,}+)"
        ),
    ),
    (
        "password in a URL",
        ("://",),
        _groups(r"://(?:[^\s/:\"']{0,100}+:(?!\d{1,5}[/?])([^\s\"']{1,200})@(?=[\w\[])|([\w-]{20,}+)@)"),
    ),
    (
        "auth header",
        ("authorization", "bearer ", "cookie"),
        _groups(
            r"(?ai)authorization[\\\"'\]]{0,3} ?[:=,] {0,9}[\\\"']{0,2}"
            r"(?:(?:bearer|basic|token|digest|apikey|bot) ++(?!token\b|auth|header)([\w.~+/=-]{4,}+)"
            r"|(?=[a-z_.-]{0,99}+\d)([\w.~+/=-]{8,}+))"
            r"|\bbearer ++(?=[a-z_.-]{0,99}+\d)([\w.~+/=-]{12,}+)"
            r"|\bcookie[\"']?: {0,9}[\"']?([\w.-]{1,99}+=[^\s\"']++(?:(?<=;) [^\s\"']++)*+)"
        ),
    ),
    (
        "password in a command",
        ("curl", "mysql", "mariadb", "sshpass", " login ", "redis-cli", "identified by", "with password"),
        _groups(
            r"\bcurl\b[^\n]{0,300}? (?:-u|--user)[ =]?[\"']?[^\s:]{0,99}+:([^\s\"']++)"
            r"|\b(?:mysql|mariadb)[^\n]{0,200}? -p[\"']?([^\s\"']++)"
            r"|\b(?:sshpass|login)\b[^\n]{0,200}? -p ?[\"']?([^\s\"']++)"
            r"|\bredis-cli[^\n]{0,200}? -a [\"']?([^\s\"']++)"
            r"|(?i:identified by|with password) '([^'\n]{1,200}+)'"
        ),
    ),
    ("named secret", _NAME_HINTS, _named_values),
    (
        "password in words",
        (*_NAME_HINTS, "pw ", "pin ", *word_set("密 口令 秘钥 金鑰 令牌 パスワード contraseña пароль senha")),
        _told_in_words,
    ),
)
