"""The commands that Codex's `.rules` files allow. They run unasked and outside the sandbox."""

import re
from dataclasses import dataclass
from pathlib import Path

from schemas.text import decode

_RUN_OTHER_COMMANDS = frozenset(
    {"sh", "bash", "zsh", "env", "sudo", "xargs", "nohup", "time", "timeout", "nice", "command", "exec"}
)


@dataclass(frozen=True)
class SavedRule:
    """`prefix` has the choices for each first word. It stops early where they are computed."""

    file: Path
    prefix: tuple[tuple[str, ...], ...] = ()

    def __str__(self) -> str:
        return " ".join("|".join(choices) for choices in self.prefix) or "any command"

    def may_allow(self, glob: str) -> bool:
        """Whether some command could both start with this prefix and match the glob."""
        literal, *wildcard = re.split(r"[*?\[]", glob, maxsplit=1)
        words = literal.split()
        unfinished = len(words) - 1 if wildcard and not literal.endswith(" ") else None
        for index, (word, choices) in enumerate(zip(words, self.prefix, strict=False)):
            if index == 0:
                word, choices = Path(word).name, tuple(Path(choice).name for choice in choices)
                if _RUN_OTHER_COMMANDS.intersection(choices):
                    return True
            if not any(c.startswith(word) if index == unfinished else c == word for c in choices):
                return False
        return True


def allow_rules(config_folder: Path) -> list[SavedRule]:
    return [rule for file in sorted((config_folder / "rules").glob("*.rules")) for rule in _rules_in(file)]


def _rules_in(file: Path) -> list[SavedRule]:
    """The files are Starlark, which Python can parse. What cannot be read might allow anything."""
    import ast

    def words(node: ast.expr | None) -> tuple[str, ...]:
        parts = node.elts if isinstance(node, ast.List) else [node]
        found = tuple(p.value for p in parts if isinstance(p, ast.Constant) and isinstance(p.value, str))
        return found if len(found) == len(parts) else ()

    try:
        nodes = list(ast.walk(ast.parse(decode(file.read_bytes()))))
    except (OSError, SyntaxError, ValueError, RecursionError, MemoryError):
        return [SavedRule(file)]
    calls = {node.func: node for node in nodes if isinstance(node, ast.Call)}
    rules = []
    for name in nodes:
        if not (isinstance(name, ast.Name) and name.id == "prefix_rule"):
            continue
        given: dict[str | None, ast.expr] = {}
        if call := calls.get(name):
            given = dict(zip(("pattern", "decision"), call.args, strict=False))
            given |= {keyword.arg: keyword.value for keyword in call.keywords}
        if words(given.get("decision")) not in (("prompt",), ("forbidden",)):
            pattern = given.get("pattern")
            prefix = [words(part) for part in pattern.elts] if isinstance(pattern, ast.List) else []
            rules.append(SavedRule(file, tuple(prefix[: [*prefix, ()].index(())])))
    return rules
