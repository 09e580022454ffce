from pathlib import Path
from typing import Annotated

import typer

from hub.cli.groups import Group
from hub.cli.output import AsJson, has_terminal, print_json
from hub.cli.run_options import ProjectOption
from schemas.text import visible_line

app = typer.Typer(cls=Group)


@app.callback(invoke_without_command=True)
def trust(
    ctx: typer.Context,
    revoke: Annotated[bool, typer.Option("--revoke", help="Forget all trust in this project.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Agree without being asked.")] = False,
    allow_rules: Annotated[
        bool, typer.Option("--allow-rules", help="With --yes, also agree to the allow rules of your CLIs.")
    ] = False,
    cwd: ProjectOption = Path(),
    as_json: AsJson = False,
) -> None:
    """Show this project's agent settings and your CLIs' allow rules, and let them take effect."""
    if ctx.invoked_subcommand:
        return
    from hub.cli.trust_review import review_trust
    from hub.policy import allowances
    from hub.policy import trust as store
    from hub.policy.rule_keeping import forget_shared
    from schemas.errors import HubError

    if revoke:
        store.revoke(cwd)
        forget_shared(cwd)
        allowances.forget(cwd)
    elif (
        not review_trust(
            cwd, yes=yes, ask=has_terminal() and not as_json, with_allow_rules=allow_rules or not yes
        )
        and not as_json
    ):
        raise HubError(
            "Nothing was trusted."
            if has_terminal()
            else "Nothing was trusted, as there is no terminal to ask on.",
            recovery="To agree to these files, run `aahub trust --yes`.",
            error_class="untrusted",
        )
    report = store.trust_report(cwd)
    report.allow_rules = allowances.find_allowances(cwd).report()
    if as_json:
        print_json(report)
    elif revoke:
        _say(f"{report.project} is no longer trusted.")
    elif not report.trusted:
        raise HubError(
            "The files changed while you were reading them.",
            recovery="Run `aahub trust` again.",
            error_class="untrusted",
        )
    elif not report.files:
        _say(f"{report.project} brings no agent settings, so there is nothing to trust.")
    else:
        _say(f"Trusted in {report.project}, until they change:")
        for file in report.files:
            _say(f"  {file.path} ({file.agent})")
    if not as_json and (agreed := [each for each in report.allow_rules if each.agreed]):
        _say("Allowed unasked, until `aahub trust forget PATTERN`:")
        for each in agreed:
            _say(f"  {allowances.as_pattern(each.rule)} ({each.source or 'a kept approval'})")


@app.command()
def forget(
    pattern: Annotated[str | None, typer.Argument(help="The rule, as `aahub trust` lists it.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every allow rule that holds here.")] = False,
    cwd: ProjectOption = Path(),
) -> None:
    """Take back an allow rule that came from a CLI's settings, or an approval that was kept."""
    from hub.policy import allowances
    from schemas.errors import HubError, usage_error

    if (pattern is None) != everything:
        raise usage_error("Give one PATTERN, or --all.", "`aahub trust` lists the patterns.")
    if not (count := allowances.forget(cwd, pattern, everywhere=True)) and pattern:
        raise HubError(
            f"No such rule holds here: {pattern!r}.",
            recovery="`aahub trust` lists them.",
            error_class="not_found",
        )
    _say(f"Forgot {count} allow rule(s).")


@app.command()
def defaults(
    agent: Annotated[str | None, typer.Option(help="The agent that runs tasks here.")] = None,
    access: Annotated[str | None, typer.Option(help="read, ask or edit.")] = None,
    allow: Annotated[
        list[str] | None, typer.Option(help="Also allow a command, such as 'pnpm *'. '' removes all.")
    ] = None,
    check: Annotated[str | None, typer.Option(help="The command that decides a task's status.")] = None,
    setup: Annotated[str | None, typer.Option(help="The command that prepares a new worktree.")] = None,
    cwd: ProjectOption = Path(),
) -> None:
    """Save this project's defaults in .aahub/config.toml, and trust that file. An empty value removes one."""
    from hub.policy.project import save_defaults
    from schemas.errors import usage_error

    if agent:
        from hub.agents.catalog import find_adapter
        from hub.agents.models import agent_and_model

        name, model = agent_and_model(agent)
        agent = find_adapter(name).id + (f":{model}" if model else "")
    given = {"agent": agent, "access": access, "check": check, "setup": setup}
    values = {key: value for key, value in given.items() if value is not None}
    if not values and not allow:
        raise usage_error(
            "There is nothing to save.",
            "Name a default, as in `aahub trust defaults --access edit --allow 'pnpm *'`.",
        )
    _say(f"Saved and trusted {save_defaults(cwd, values, allow or [])}.")


def _say(text: str) -> None:
    print(visible_line(text))
