import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from hub.cli.output import AsJson, has_terminal, note, print_json, warn
from schemas.errors import HubError, usage_error
from schemas.text import printable

app = typer.Typer()

KeyArgument = Annotated[str, typer.Argument(metavar="KEY", help="Such as agents.codex.enabled.")]
SECRET_LIMIT = 16_384


@app.callback(invoke_without_command=True)
def config(ctx: typer.Context) -> None:
    """Show and change the settings."""
    if ctx.invoked_subcommand is None:
        show()


@app.command()
def show(as_json: AsJson = False) -> None:
    """Print the settings in effect, defaults included."""
    from hub.config.paths import config_file
    from hub.config.sharing import shown_settings
    from schemas.agents import ConfigReport

    settings = shown_settings()
    if as_json:
        print_json(ConfigReport(path=str(config_file()), settings=settings))
    else:
        print(printable(f"# {config_file()}\n{_toml(settings)}"), end="")


@app.command()
def path() -> None:
    """Print where the settings file is."""
    from hub.config.paths import config_file

    print(config_file())


@app.command()
def get(key: KeyArgument) -> None:
    """Print one setting: text as it is, a list as JSON, nothing if it is not set."""
    from hub.config.sharing import shown_value
    from schemas.codec import to_json

    value = shown_value(key)
    if isinstance(value, dict):
        print(printable(_toml(value)), end="")
    elif value is not None:
        print(printable(value if isinstance(value, str) else to_json(value)))


@app.command("set", context_settings={"ignore_unknown_options": True})
def set_(key: KeyArgument, value: str) -> None:
    """Change one setting. Comments in the file are kept."""
    from hub.config.editing import resolve_key, set_key, value_from_text

    if resolve_key(key)[0] == ("default_agent",):
        from hub.agents.manage import set_default

        set_default(value)
    else:
        set_key(key, value_from_text(key, value))


@app.command()
def unset(key: KeyArgument) -> None:
    """Put a setting back to its default, or remove a table."""
    from hub.config.editing import set_key

    set_key(key, None)


@app.command()
def edit() -> None:
    """Open the settings in $VISUAL or $EDITOR, and save them once they are valid."""
    from hub.cli.config_editor import edit_config

    note("Saved." if edit_config() else "Nothing changed.")


@app.command()
def export(
    output: Annotated[Path | None, typer.Option("-o", "--output", help="Write it to this file.")] = None,
) -> None:
    """Print the safe part as TOML: no secret, command, path, URL or permission."""
    from hub.config.files import write_output
    from hub.config.paths import config_file, expanded
    from hub.config.sharing import safe_settings

    text = f"# Settings for `aahub config import`\n{_toml(safe_settings(defaults=False))}"
    if output is None:
        print(text, end="")
    elif expanded(output).resolve() == config_file().resolve():
        raise HubError(
            "That is the settings file, and an export is only part of it.", recovery="Name another."
        )
    else:
        write_output(output, text)


@app.command("import")
def import_(file: Path) -> None:
    """Take the safe part of an export into the settings. The rest is named and left out."""
    from hub.agents.manage import import_settings
    from hub.config.keys import dotted
    from schemas.codec import to_json

    changes, skipped = import_settings(file)
    for key, value in changes.items():
        print(printable(f"{dotted(key)} = {to_json(value)}"))
    for key, why in skipped.items():
        warn(f"`{dotted(key)}` was left out: {why}")
    if not changes:
        note("Nothing was imported.")


@app.command(context_settings={"allow_extra_args": True})
def set_secret(ctx: typer.Context, name: Annotated[str, typer.Argument(help="A variable's name.")]) -> None:
    """Keep a secret in the OS keyring. Its value is asked for, or read from stdin."""
    from hub.config import secrets

    if ctx.args:  # Typer's own error would repeat it
        raise usage_error(
            "A secret on the command line stays in your shell's history, so it is not taken from there.",
            "Give the name alone, then type or pipe in the value.",
        )
    secrets.require_keyring(name)
    secrets.set_secret(name, _read_secret(name))
    note(f"Kept {name} in the keyring. A variable of that name wins over it.")


def _read_secret(name: str) -> str:
    from adapters.host.system import has_input
    from schemas.text import decode

    if has_terminal():
        return str(typer.prompt(f"Value of {name}", hide_input=True, err=True)).strip()
    if sys.stdin is None or sys.stdin.isatty() or not has_input(sys.stdin.fileno(), 60):
        return ""
    if len(data := sys.stdin.buffer.read(SECRET_LIMIT + 1)) > SECRET_LIMIT:
        raise HubError(f"The secret is over {SECRET_LIMIT:,} bytes.", recovery="Pipe in the key alone.")
    return decode(data).strip()


def _toml(data: dict[str, Any]) -> str:
    import tomlkit

    return tomlkit.dumps(data)
