"""Secrets that are known by the name beside them, in settings, code or a sentence."""

import re
from collections.abc import Iterator
from itertools import pairwise

from briefs.finders.values import (
    NOT_A_VALUE,
    Span,
    is_placeholder,
    is_prose,
    is_reference,
    is_type,
    looks_random,
)
from briefs.lexicon import word_set

NAME_HINTS = tuple(word_set("pass pwd _pw secret token key credential auth _pat sig= signature"))
_NAME = "(?:{})".format("|".join(sorted(hint.rstrip("=") for hint in NAME_HINTS)))
NAMED_HINT = rf"""{_NAME}[\w.-]*[\\"'`\]*]*[ \t]*[:=：>]|--[\w-]*{_NAME}"""
PAIRED_HINT = r"""value["']? ?[:=]|(?:define|set|put)\w*\( ?["']|(?-i:ENV|setx|setenv|set -g?x) """
TOLD_HINT = (
    r"\b(?:pass(?:word|phrase|code|wd)|pwd?|secret|token|key|pin|credentials?)[ ':]|(?:token|key) ?[^ -~]"
    r"|[^\0-~](?:token|key)|密|口令|秘钥|金鑰|令牌|パスワード|contraseña|passwort|mot de passe|пароль|senha"
)
_PASSWORD_WORDS = ("password", "passwd", "passphrase", "passcode", "secret")
_SECRET_WORDS = frozenset({"pass", "pwd", "pw", "credential", "credentials", "secrets", "passwords", "pat"})
KEY_KINDS = word_set(
    "api access secret private signing encryption auth license master client account app service session "
    "subscription admin deploy consumer shared storage role ssh hmac jwt aes"
)
_OPEN_KEYS = word_set("public pub primary foreign cache sort")
_ABOUT_A_SECRET = word_set(
    "file path dir name names env var url uri endpoint id ids count type length len size limit field label "
    "header prefix policy regex pattern ttl expiry timeout enabled required error input prompt ref arn "
    "command helper usage budget reset form page provider manager store at in"
)


def _name_strength(name: str) -> int:
    """2 for the name of a secret, 1 for one that may be, 0 for any other."""
    words = [word.lower() for word in re.compile(r"[A-Z]++(?![a-z])|[A-Z]?[a-z]++|[A-Z]").findall(name[-80:])]
    if not words or words[-1] in _ABOUT_A_SECRET or name in ("PWD", "1Password"):
        return 0
    last = words[-1]
    if last.endswith((*_PASSWORD_WORDS, "token", "apikey", "secretkey", "accesskey", "privatekey")):
        return 2
    if last in _SECRET_WORDS:
        return 2 if len(words) > 1 or (last in ("pass", "pwd") and name != "PASS") else 1
    if last == "key" and len(words) > 1 and words[-2] not in _OPEN_KEYS:
        return 2 if words[-2] in KEY_KINDS else 1
    inner = any(word.endswith((*_PASSWORD_WORDS, "token", "apikey")) for word in words)
    if inner or ("api", "key") in pairwise(words):
        return 2 if name.isupper() and "token" not in words else 1
    return int(last in ("auth", "sig", "signature") or name in ("key", "KEY"))


def named_values(text: str) -> Iterator[Span]:
    """`NAME=value`, `--name value`, and the same in JSON, YAML, TOML, XML and code."""
    names = re.compile(
        r"(?a)(?<![\w.-])(?:(--[\w-]++) ++(?![-=])|([\w.-]++)(?:\\?[\"'`]\]?|\*\*)?[ \t]{0,20}+"
        r"(?:: ?(?:str|string|String) ?(?==))?(:=|=>|=(?!=)|:(?!:|//)|：|>(?=[^<\s]{1,200}</))"
        r"(?:\*\* )?[ \t]*+)"
    )
    position = 0
    while match := names.search(text, position):
        position = match.end()
        name = match[1] or match[2]
        if not any(hint in f"{name.lower()}=" for hint in NAME_HINTS):
            continue
        strength = _pass_strength(text, match) if name.lower() == "pass" else _name_strength(name)
        if strength and (span := _value_after(text, match, strength)):
            yield span
            position = span[1]


def _pass_strength(text: str, name: re.Match[str]) -> int:
    """Before a colon it is mostly a verb or a verdict: "Types pass:", "one more pass:", "--- PASS:"."""
    if name[3] != ":":
        return _name_strength(name[2])
    if re.match(
        r"(?i)[`'\"]?(?:test|bench|example|\S*[/.]\w+(?:::|\s|$))", text[name.end() : name.end() + 99]
    ):
        return int(name[2] == "pass")
    before = text[max(0, name.start() - 60) : name.start()]
    is_setting = name[2] == "pass" and not before.rpartition("\n")[2].strip(" \t-\"'{")
    return 2 if is_setting or re.search(r"(?i)(?:user(?:name)?|login|mail)\W{0,2}:|@", before) else 1


def paired_values(text: str) -> Iterator[Span]:
    """A name and a value that stand side by side: `name: N value: V`, `define("N", "V")`, `ENV N V`."""
    pairs = re.compile(
        r"""(?a)\b(?i:name|key)["']? ?[:=] ?["']?([\w.-]{3,80}+)["']?,?"""
        r"""\s{1,40}+["']?(?i:value)["']? ?[:=] ?"""
        r"|\b(?i:define|set|put|(?:set|put)_?(?:env\w{0,20}|property|default|item))"
        r"""\( ?["']([\w.-]{3,80}+)["'], ?(?=["'])"""
        r"""|\b(?:ENV|setx|setenv|set -g?x) ([A-Z_][A-Z0-9_]{2,80}+) ++(?!=)"""
    )
    values = re.compile(r""""([^"\n]{1,4000}+)"|'([^'\n]{1,4000}+)'|([^\s"',}]{1,4000}+)""")
    for pair in pairs.finditer(text):
        if _name_strength(pair[pair.lastindex or 0]) == 2 and (value := values.match(text, pair.end())):
            group = value.lastindex or 0
            if not (is_placeholder(value[group]) or is_reference(value[group])):
                yield value.span(group)


def _value_after(text: str, name: re.Match[str], strength: int) -> Span | None:
    start, separator = name.end(), name[3]
    quotes = (
        r"""\\"([^"\n]{0,4000}?)\\"|"((?:[^"\\\n]|\\.){0,4000}+)"|'([^'\n]{0,4000}+)'|`([^`\n]{0,4000}+)`"""
    )
    if quoted := re.compile(quotes).match(text, start):
        value = quoted[quoted.lastindex or 0]
        is_joined = re.fullmatch(r" ?\+ ?[\w.]++ ?\+ ?", value)  # the quote closed a string: "a=" + a + "b"
        if is_placeholder(value) or is_joined or (strength == 1 and not _is_opaque(value, name[2])):
            return None
        return quoted.span(quoted.lastindex or 0)
    if separator == ":" and (
        block := re.compile(r"[|>][-+]?(?:\n[ \t]++[^\s:]++(?=\n|$))++").match(text, start)
    ):
        return block.span() if strength == 2 else None
    start += text.startswith(("'", '"'), start)  # a quote that was never closed
    word = re.compile(r"[^\s\"'`，。；、]*+")
    head = word.match(text, start, start + 200)
    value = head[0].rstrip(",;.)}") if head else ""
    if not (head and value) or is_placeholder(value) or is_reference(value) or _is_expression(head[0], name):
        return None
    if (strength == 1 and not _is_opaque(value, name[2])) or (not value.isascii() and value.isalpha()):
        return None
    if separator == ":" and _describes(name[2], value, text[start + len(value) : start + 200]):
        return None
    own_line = not text[max(0, name.start() - 40) : name.start()].rpartition("\n")[2].strip(" \t-")
    in_a_sentence = separator in (":", "：", None) and not own_line
    if is_prose(value, goes_on=True) if in_a_sentence else value.lower() in NOT_A_VALUE:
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
        word = re.compile(r"[^\n#,.]*+")
    elif separator == ">":
        word = re.compile(r"[^<]*+")
    elif text[name.start() - 1 : name.start()] in ("?", "&", ";"):
        word = re.compile(r"[^\s\"'`&;]*+")
    whole = word.match(text, start)
    return start, start + len(whole[0].rstrip(",;.)} ") if whole else value)


def _describes(name: str, value: str, following: str) -> bool:
    """A type, a workflow's permission, or a parameter's description: `password: User's password`."""
    if is_type(value, following) or (name == "id-token" and value in ("read", "write")):
        return True
    return value.isalpha() and following.startswith("'s ")


def _is_opaque(value: str, name: str | None) -> bool:
    is_any_key = name == "KEY" or (name or "").endswith(("key", "Key"))
    least = 20 if name in ("key", "KEY") else 16 if is_any_key else 8
    if is_any_key and re.match(r"[a-z_]{3,}+[.:/][a-z_]{3,}+[.:/]", value):  # a name in a namespace
        return False
    return len(value) >= least and " " not in value and any(map(str.isdigit, value)) and not value.isdigit()


def _is_expression(word: str, name: re.Match[str]) -> bool:
    """A call, or a variable where code is written: with spaces around `=`, or among arguments."""
    if re.match(
        r"[A-Za-z_.:]++[(\[<](?:[^)\]>]*+$|.*[)\]>,;]$)|[A-Za-z_]\w*+(?:\.\w++)++\(|\w++\(\)\W*$", word
    ):
        return True
    value = word.rstrip(",;)}")
    in_code = value != word or " =" in name[0]
    variable = re.fullmatch(r"[A-Za-z]++(?:[._][A-Za-z]++)++|[a-z]++(?:Token|Key|Secret|Password)", value)
    own = (name[2] or "").rpartition(".")[2].lstrip("_")
    return value in (name[2], own) or (value == own.upper() and "_" in own) or bool(variable and in_code)


def told_in_words(text: str) -> Iterator[Span]:
    told = re.compile(
        r"(?i)(?=[pstkc]\w|mo|[^\0-~])"  # a quick way past most letters
        r"(?:\b(?:(pass(?:word|phrase|code|wd)|pwd?)|secret|token|key|pin|credentials?)"
        r"(?:(?: (?:for|of|to|on|in)(?: [\w@.'/-]{1,40}+){1,4}?)??"
        r"( (?:is|was|to|will be|should be)(?: now| still| just)?:?|'s|:(?= )))? ++"
        r"|(密[码碼]|口令|パスワード|contraseña|passwort|mot de passe|пароль|senha|密[钥鑰]|秘钥|金鑰|令牌"
        r"|(?:token|key)(?= ?[^ -~])|(?<=[^\0-~])(?:token|key))"
        r" ?(?:就?是|改?[为為成]|[设設]置?[为為成]|は|es |ist |est |é |[:：])[:： ]*+)"
        r"(?=[\"“「]([^\"”」\n]{1,200}+)[\"”」]|'([^'\n]{1,200}+)'|`([^`\n]{1,200}+)`|([!-~]{1,400}+))"
    )
    for match in told.finditer(text):
        group = match.lastindex or 0
        value = match[group].rstrip(".,;:?)") if group == 7 else match[group]
        if is_placeholder(value) or is_reference(value) or value.startswith(("=", "/", "http")):
            continue
        before = text[max(0, match.start() - 20) : match.start()].lower()
        if match[0][:3].lower() == "key" and _OPEN_KEYS.intersection(before.split()[-1:]):
            continue
        verb = (match[2] or "").strip()
        certain = (match[1] and verb and verb not in ("to", ":")) or (
            match[3] and match[3].lower() not in ("token", "key")
        )
        if certain:
            secret = group != 7 or not is_prose(
                value, goes_on=text.startswith(" ", match.start(group) + len(value))
            )
        elif match[1]:
            secret = looks_random(value) or (bool(verb) and group != 7)
        else:
            bare_key = match[0][:3].lower() == "key" and not KEY_KINDS.intersection(before.split()[-1:])
            least = 20 if not (verb or match[3]) else 16 if bare_key else 6
            secret = len(value) >= least and looks_random(value) and any(map(str.isdigit, value))
            secret = secret or (bool(verb) and not bare_key and len(value) >= 18 and value.isalpha())
            secret = secret or (match[0].lower().startswith("pin ") and bool(verb) and value.isdigit())
        if secret:
            yield match.start(group), match.start(group) + len(value)
