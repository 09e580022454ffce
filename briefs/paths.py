"""Absolute local paths out of text: relative inside the project, and only the last part elsewhere."""

import re
from collections.abc import Iterable

from briefs.lexicon import word_set

_LOCAL_ROOTS = word_set(
    "home Users root tmp var etc usr opt mnt media srv private Volumes Library Applications System nix snap "
    "proc sys run bin sbin lib lib64 boot work workspace workspaces scratch cygdrive data c d Windows"
)
_ROUTE_ROOTS = word_set(
    "api v1 v2 v3 static assets public images img css js fonts docs .well-known _next dev users"
)
_FILE_END = (
    r"\.(?:py|[jt]sx?|go|rs|rb|java|kt|c|h|cpp|cs|sh|md|txt|log|toml|ya?ml|json|env|pem|sql|csv|db|conf)$"
)
_PART = r"[^\s/\\:*?\"'`<>|,;()\[\]{}，。；：、（）]++"
# A folder's name may go on after a space, as in "Program Files (x86)", if a separator follows.
_FOLDER = rf"(?:(?<=Users[/\\])\w++ )?{_PART}(?: (?:[A-Z(][\w()-]*+|-)){{0,3}}"
_FILE_URL = r"(?:file://(?:localhost)?|\b[a-z-]{1,20}://file(?=/))"  # editors link to vscode://file/...
_PATH = (
    rf"(?:{_FILE_URL}/?(?=/|[A-Za-z]:)|(?<![A-Za-z0-9_/\\.~*}}\])%$…-])|(?<=\s-[A-Za-z])|(?<=\\n))"
    rf"(?:(?:[A-Za-z]:(?:\\{{1,2}}|/(?!/))|\\\\(?:\?\\[A-Za-z]:\\|(?=[\w.$-]{{2,}}+\\)))"
    rf"(?:{_FOLDER}[\\/]{{1,2}})*+(?:{_PART})?|(?<!<)/(?:{_FOLDER}/)*+(?:{_PART})?)"
)
# CLIs name a project's folder after its path: -Users-sam-shop, C--Users-sam-shop, %2Fhome%2Fsam%2Fshop.
_SLUG = (
    r"(?:(?<![\w.-])(?:[A-Za-z]-|-mnt-[a-z]|-var)?-(?:Users|home(?=-\w++-+\w))|(?<=[/\\])--?(?:Users|home)"
    r"|(?<=projects[/\\])(?:[A-Za-z]-)?(?:Users|home))((?:-++\w++(?:\.\w++(?=-))*+)++)-*+"
    r"|(?:%2F|%5C)(?:Users|home)((?:(?:%2F|%5C)[\w.-]++)++)"
)


def is_absolute(path: str) -> bool:
    return path.startswith(("/", "\\\\")) or path[1:3] in (":\\", ":/")


def _parts(path: str) -> list[str]:
    return [part for part in path.removeprefix("\\\\?\\").replace("\\", "/").split("/") if part]


def _without_slugs(text: str) -> str:
    """A slug's last word stays only where it is too far in to be part of a name such as sam-lee."""

    def shortened(slug: re.Match[str]) -> str:
        words = re.split("-+", slug[1]) if slug[1] else re.split("%2F|%5C", slug[2])
        return f"…-{words[-1]}" if len(words) > 3 else "…"

    has_one = any(home in text for home in ("Users-", "home-", "Users%", "home%"))
    return re.sub(_SLUG, shortened, text) if has_one else text


class Paths:
    """`seen` are paths that tools used: their first folder is known to be local, and not a URL route."""

    def __init__(self, project: str | None, seen: Iterable[str] = ()) -> None:
        self._project = _parts(project) if project and is_absolute(project) else []
        known = {*seen, project or ""}
        self._roots = _LOCAL_ROOTS | {path.split("/")[1] for path in known if path.startswith("/")}
        spaced = [path for path in known if " " in path and is_absolute(path)]
        self._spaced = sorted(spaced, key=lambda path: (-len(path), path))[:200]

    def relative(self, path: str) -> str | None:
        """The path from the project, or None if it lies elsewhere."""
        if not is_absolute(path):
            return path.removeprefix("./")
        parts, project = _parts(path), self._project
        if parts[:1] == ["private"] and project[:1] != ["private"]:  # macOS links /tmp and /var there
            parts = parts[1:]
        head = parts[: len(project)]
        if not path.startswith("/"):
            head, project = [part.lower() for part in head], [part.lower() for part in project]
        return ("/".join(parts[len(project) :]) or ".") if project and head == project else None

    def shorten(self, path: str) -> str:
        if (inside := self.relative(path)) is not None:
            return inside
        parts = _parts(path)
        depth = 3 + (parts[0] in ("mnt", "cygdrive") or parts[0].startswith("wsl")) if parts else 0
        if 2 <= len(parts) <= depth and parts[-2] in ("home", "Users"):  # the last part is a user's name
            return "~"
        return f"…/{_without_slugs(parts[-1])}" if parts else path

    def scrub(self, text: str) -> str:
        text = _without_slugs(text)
        if "/" not in text and "\\" not in text:
            return text
        for path in self._spaced:
            if path in text:  # without its spaces, the pattern takes it whole
                text = text.replace(path, path.replace(" ", "\0"))
        return re.sub(_PATH, self._replace, text).replace("\0", " ")

    def _replace(self, match: re.Match[str]) -> str:
        found = match[0].rstrip(".!")
        path = re.sub(rf"^{_FILE_URL}(?:/(?=[A-Za-z]:))?", "", found).replace("\0", " ")
        before = match.string[max(0, match.start() - 7) : match.start()]
        if path.startswith("/") and found.startswith("/") and not self._is_local(path, before):
            return match[0]
        short = self.shorten(path)
        slash = "/" if path.endswith(("/", "\\")) and not short.endswith(("/", "\\")) else ""
        return short + slash + match[0][len(found) :]

    def _is_local(self, path: str, before: str) -> bool:
        parts = _parts(path)
        if not parts or path.startswith("//"):
            return False
        if self.relative(path) is not None:
            return True
        if len(parts) < 2 or before.endswith(("GET ", "POST ", "PUT ", "PATCH ", "DELETE ")):
            return False
        if parts[0] in self._roots and parts[0] != "dev":
            return True
        return parts[0] not in _ROUTE_ROOTS and bool(re.search(_FILE_END, parts[-1]))


class UsablePaths(Paths):
    """For a text that stays on this machine: paths still work, and only the home folder's name goes."""

    def __init__(self, project: str | None, seen: Iterable[str] = (), *, home: str) -> None:
        super().__init__(project, [*seen, home])
        own = rf"{re.escape(home)}|" if _parts(home) else ""
        self._home = re.compile(
            rf"(?:{own}(?:/mnt/\w|/var|\w:)?[/\\]++(?:home|Users)[/\\]++[^/\\]++)(?![^/\\])"
        )

    def shorten(self, path: str) -> str:
        if (inside := self.relative(path)) is not None:
            return inside
        home = self._home.match(path)
        return f"~{path[home.end() :]}" if home else path
