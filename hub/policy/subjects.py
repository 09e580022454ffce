"""What a rule's pattern is matched against in a call: its command, its paths, or else an address."""

from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from hub.policy import globs
from hub.policy.policy_file import TODO_EDIT_TOOLS
from schemas.policy import Rule, escape_glob
from schemas.tools import EDIT_TOOLS, READ_TOOLS, SUBAGENT_TOOLS, ToolCall

_ADDRESS_ARGUMENTS = {
    "webfetch": ("url", "query"),
    "web_search": ("query", "url"),
    **dict.fromkeys(SUBAGENT_TOOLS, ("agent",)),
}


@dataclass(frozen=True, slots=True)
class Address:
    """A URL, a query or an agent's name. Empty where a call has nothing to match."""

    text: str

    def is_caught_by(self, pattern: str) -> bool:
        spellings = (self.text, *_url_spellings(self.text), *_url_spellings(unquote(self.text)))
        return any(globs.matches(pattern.casefold(), each.casefold()) for each in spellings)

    def is_covered_by(self, patterns: list[str]) -> bool:
        return any(self._is_covered_by(pattern) for pattern in patterns)

    def _is_covered_by(self, pattern: str) -> bool:
        if pattern == "*" or globs.literal(pattern) == self.text:
            return True
        if not (spellings := _url_spellings(self.text)):
            return "://" not in self.text and globs.matches(pattern, self.text)
        # Matched apart, or the star in `*.example.com/*` would let any host through.
        scheme, _, rest = pattern.rpartition("://")
        host, slash, path = rest.partition("/")
        given_scheme, _, given = spellings[0].partition("://")
        given_host, _, given_path = given.partition("/")
        return (
            globs.matches(scheme or "*", given_scheme)
            and globs.matches(host.lower(), given_host)
            and globs.matches(path if slash else "*", given_path)
            and "\\" not in self.text
            and ".." not in unquote(given_path).split("/")
        )


def exact_rule(call: ToolCall) -> Rule:
    """A rule that allows this call again and no other. Of an edit to several files, it allows the first."""
    return exact_rules(call)[0]


def exact_rules(call: ToolCall) -> list[Rule]:
    if call.name == "execute":
        subjects = [command_of(call).strip(" \t\n")]
    elif call.name in READ_TOOLS | EDIT_TOOLS:
        subjects = paths_of(call)
    else:
        subjects = [text] if (text := address_of(call)) else []
    patterns = [escape_glob(subject) for subject in subjects] or ["*"]
    return [Rule(tool=escape_glob(call.name), match=pattern, decision="allow") for pattern in patterns]


def command_of(call: ToolCall) -> str:
    return call.command if call.command is not None else str(call.args.get("command") or "")


def paths_of(call: ToolCall) -> list[str]:
    paths = call.paths or [str(call.args[key]) for key in ("path", "file_path") if call.args.get(key)]
    if call.name == "glob":  # its pattern can lead out of the folder
        pattern = str(call.args.get("pattern", ""))
        if pattern.startswith(("/", "~")) or ".." in pattern:
            return [*paths, str(Path(paths[0] if paths else "", pattern))]
    if call.name in TODO_EDIT_TOOLS:
        return paths or ["TODO.md"]
    return paths or (["."] if call.name in READ_TOOLS else [])


def address_of(call: ToolCall) -> str:
    keys = _ADDRESS_ARGUMENTS.get(call.name, ())
    return next((str(call.args[key]) for key in keys if call.args.get(key)), "")


def _url_spellings(url: str) -> list[str]:
    """The URL without a login or a fragment first; then without its scheme or port, and its host alone."""
    try:
        parts = urlsplit(url.strip())
        host, port = (parts.hostname or "").rstrip("."), parts.port
    except ValueError:
        return []
    if not host:
        return []
    path = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    address = f"{host}:{port}" if port else host
    return [f"{parts.scheme}://{address}{path}", f"{parts.scheme}://{host}{path}", host + path, address, host]
