"""Codex's `.rules` files. The commands that they allow run unasked and outside the sandbox."""

import re
from dataclasses import dataclass
from pathlib import Path

from schemas.text import decode

MOST_SPELLINGS = 500
"""Of one rule whose words have several choices."""

_RUN_OTHER_COMMANDS = frozenset(
    {"sh", "bash", "zsh", "env", "sudo", "xargs", "nohup", "time", "timeout", "nice", "command", "exec"}
)


@dataclass(frozen=True)
class SavedRule:
    """`prefix` has the choices for each first word. Unless `is_whole`, it stops where they are computed."""

    file: Path
    prefix: tuple[tuple[str, ...], ...] = ()
    decision: str = "allow"
    is_whole: bool = False

    def __str__(self) -> str:
        return " ".join("|".join(choices) for choices in self.prefix) or "any command"

    @property
    def script(self) -> str | None:
        match self.prefix:
            case [[_shell], ["-c" | "-lc"], [script]]:
                return script
        return None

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
    """What cannot be read might allow anything."""
    rules = []
    for file in sorted((config_folder / "rules").glob("*.rules")):
        try:
            rules += parse_rules(file, decode(file.read_bytes()))
        except (OSError, SyntaxError, ValueError, RecursionError, MemoryError):
            rules.append(SavedRule(file))
    return [rule for rule in rules if rule.decision not in ("prompt", "forbidden")]


def parse_rules(file: Path, text: str) -> list[SavedRule]:
    """The files are Starlark, which Python can parse."""
    import ast

    def words(node: ast.expr | None) -> tuple[str, ...]:
        parts = node.elts if isinstance(node, ast.List) else [node]
        found = tuple(p.value for p in parts if isinstance(p, ast.Constant) and isinstance(p.value, str))
        return found if len(found) == len(parts) else ()

    nodes = list(ast.walk(ast.parse(text)))
    calls = {node.func: node for node in nodes if isinstance(node, ast.Call)}
    rules = []
    for name in nodes:
        if not (isinstance(name, ast.Name) and name.id == "prefix_rule"):
            continue
        given: dict[str | None, ast.expr] = {}
        if call := calls.get(name):
            given = dict(zip(("pattern", "decision"), call.args, strict=False))
            given |= {keyword.arg: keyword.value for keyword in call.keywords}
        pattern = given.get("pattern")
        prefix = [words(part) for part in pattern.elts] if isinstance(pattern, ast.List) else [()]
        known = tuple(prefix[: [*prefix, ()].index(())])
        decision = "".join(words(given.get("decision")))
        is_whole = all(prefix) and None not in given and bool(decision or "decision" not in given)
        rules.append(SavedRule(file, known, decision or "allow", is_whole))
    return rules
