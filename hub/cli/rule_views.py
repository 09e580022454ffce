"""Kept and suggested rules on the terminal."""

from collections.abc import Sequence
from pathlib import Path

import typer

from hub.cli.output import note
from schemas.rules import KeptRule, Scope
from schemas.suggestions import Suggestion
from schemas.text import one_line, visible_line

_KEPT: dict[Scope, str] = {
    "project": "for this project",
    "global": "for all projects",
    "shared": "in .aahub/rules.toml. Commit that file to share it",
}
_SOURCES_SHOWN = 3


def rule_line(rule: KeptRule, indent: int) -> str:
    lines = [*rule.text.split("\n"), *(f"denies {visible_line(pattern)}" for pattern in rule.deny)]
    return f"\n{' ' * indent}".join(lines)


def print_rules(rules: Sequence[KeptRule]) -> None:
    for rule in rules:
        print(f"{rule.id}  {rule.scope if rule.trusted else 'untrusted':<9}  {rule_line(rule, 21)}")
    if not all(rule.trusted for rule in rules):
        note("No agent is told an untrusted rule until you run `aahub trust`. What it denies is refused now.")


def print_kept(rule: KeptRule) -> None:
    print(f"Kept as {rule.id} {_KEPT[rule.scope]}.")


def print_suggestions(suggestions: Sequence[Suggestion]) -> None:
    print("\n\n".join(map(_described, suggestions)))
    note('\nKeep one with `aahub rules add "TEXT"`. On a terminal, one key keeps it.')


def offer_suggestions(suggestions: Sequence[Suggestion], cwd: Path, scope: Scope) -> None:
    from hub.policy.rule_keeping import add_rule, refuse_an_agent

    refuse_an_agent("add a rule")
    scopes: dict[str, Scope] = {"y": scope, "g": "global", "s": "shared"}
    for number, suggestion in enumerate(suggestions, 1):
        note(f"\n{_described(suggestion)}")
        note(f"{number} of {len(suggestions)}. y keep, g keep for all projects, s share, n skip, q quit")
        while (key := _key()) not in (*scopes, "n", "q"):
            pass
        if key == "q":
            return
        if key in scopes:
            newest = suggestion.sources[0]
            print_kept(add_rule(suggestion.text, cwd, scope=scopes[key], source=newest.ref))


def _key() -> str:
    try:
        key = typer.getchar()
    except EOFError:
        return "q"
    return {"\r": "n", "\n": "n", "\x1b": "q"}.get(key, key[:1].lower())


def _described(suggestion: Suggestion) -> str:
    lines = [suggestion.text]
    for source in suggestion.sources[:_SOURCES_SHOWN]:
        day = f"{source.updated_at.astimezone():%Y-%m-%d}" if source.updated_at else ""
        lines.append(f"  {day}  {one_line(source.ref)}  {one_line(source.title, 40)}")
    if (more := suggestion.times - _SOURCES_SHOWN) > 0:
        lines.append(f"  and {more} more")
    return "\n".join(lines)
