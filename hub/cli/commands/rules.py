from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hub.cli.groups import Group
from hub.cli.output import AsJson, has_terminal, note, print_json, warn
from hub.cli.run_options import ProjectOption

if TYPE_CHECKING:
    from schemas.rules import Scope


class Rules(Group):
    hint = 'To keep a rule, run `aahub rules add "TEXT"`.'


app = typer.Typer(cls=Rules)

Global = Annotated[bool, typer.Option("--global", help="Keep it for all your projects.")]
Shared = Annotated[bool, typer.Option("--shared", help="Keep it in .aahub/rules.toml, for colleagues too.")]


@app.callback(invoke_without_command=True)
def rules(ctx: typer.Context, cwd: ProjectOption = Path(), as_json: AsJson = False) -> None:
    """Say a rule once, and every agent is given it. Lists those that hold here."""
    if ctx.invoked_subcommand:
        return
    from hub.cli.rule_views import print_rules
    from hub.policy.kept_rules import rules_in
    from schemas.rules import RuleList

    found = rules_in(cwd, strict=True)
    if as_json:
        print_json(RuleList(found))
    elif found:
        print_rules(found)
    else:
        note('No rule holds here. Keep one with `aahub rules add "TEXT"`, or try `aahub rules suggest`.')


@app.command()
def add(
    text: Annotated[str, typer.Argument(help="The rule, in the words that agents are to get.")],
    deny: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Refuse such calls: 'git push *', or 'edit_file:uv.lock'."),
    ] = None,
    for_all: Global = False,
    shared: Shared = False,
    cwd: ProjectOption = Path(),
    as_json: AsJson = False,
) -> None:
    """Keep a rule for this project."""
    from hub.cli.rule_views import print_kept
    from hub.policy.rule_keeping import add_rule

    rule = add_rule(text, cwd, scope=_scope(for_all, shared), deny=deny or [])
    if as_json:
        print_json(rule)
    else:
        print_kept(rule)


@app.command()
def suggest(
    everywhere: Annotated[bool, typer.Option("--all", help="Read every project's sessions.")] = False,
    limit: Annotated[int, typer.Option(metavar="N", min=1, help="Only the first N.")] = 20,
    for_all: Global = False,
    shared: Shared = False,
    cwd: ProjectOption = Path(),
    as_json: AsJson = False,
) -> None:
    """List what you have typed as a rule in any agent, and keep each with one key."""
    from hub.cli.rule_views import offer_suggestions, print_suggestions
    from hub.sessions.typed_rules import suggest_rules
    from schemas.suggestions import SuggestionList

    scope = _scope(for_all, shared)
    found = suggest_rules(cwd.absolute(), everywhere=everywhere, warn=warn)[:limit]
    if as_json:
        print_json(SuggestionList(found))
    elif not found:
        where = "your sessions" if everywhere else "this project's sessions. `--all` reads every project's"
        note(f"No new rule was found in {where}.")
    elif has_terminal():
        offer_suggestions(found, cwd, scope)
    else:
        print_suggestions(found)


@app.command()
def remove(
    rule_id: Annotated[str, typer.Argument(metavar="ID", help="The rule's id, or its start.")],
    cwd: ProjectOption = Path(),
    as_json: AsJson = False,
) -> None:
    """Remove a rule."""
    from hub.policy.rule_keeping import remove_rule

    rule = remove_rule(rule_id, cwd)
    if as_json:
        print_json(rule)
    else:
        print(f"Removed the {rule.scope} rule {rule.id}: {rule.text}")


def _scope(for_all: bool, shared: bool) -> "Scope":
    from schemas.errors import usage_error

    if for_all and shared:
        raise usage_error("A rule is either --global or --shared.", "Give one of the two.")
    return "global" if for_all else "shared" if shared else "project"
