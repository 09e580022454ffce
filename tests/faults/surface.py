"""Prints all that a program can rely on in the aahub of one folder: `python -I surface.py FOLDER`.

It runs on every release, so it may import only what the first one had.
"""

import dataclasses
import inspect
import json
import sys
import typing
from pathlib import Path
from unittest.mock import Mock


def _parameter(param):
    from pydantic import TypeAdapter

    kind = param.type_descriptor.annotation
    if typing.get_origin(kind) is list:
        (kind,) = typing.get_args(kind)
    return {
        "required": param.required,
        "repeats": bool(param.multiple or param.nargs == -1),
        "is_flag": getattr(param, "is_flag", False),
        "default": None if callable(param.default) else param.default,
        "takes": TypeAdapter(kind).json_schema()
        | {
            bound: value
            for bound, value in (("minimum", param.min), ("maximum", param.max))
            if value is not None
        },
    }


def _commands(command, path="aahub"):
    import typer

    arguments = [param for param in command.params if param.param_type_name == "argument"]
    found = {path: {f"argument {place}": _parameter(param) for place, param in enumerate(arguments, 1)}}
    for param in command.params:
        if param not in arguments:
            found[path] |= dict.fromkeys((*param.opts, *param.secondary_opts), _parameter(param))
    context = typer.Context(command)
    for name in command.list_commands(context) if hasattr(command, "list_commands") else ():
        found |= _commands(command.get_command(context, name), f"{path} {name}")
    return found


def _signature(function):
    return {
        name: {
            "required": each.default is each.empty
            and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD),
            "place": place if each.kind <= each.POSITIONAL_OR_KEYWORD else None,
            "default": each.default if isinstance(each.default, str | int | float | tuple) else None,
        }
        for place, (name, each) in enumerate(inspect.signature(function).parameters.items())
    }


def _api(name, value):
    """Each public name, with its parameters. One that is awaited, or no longer is, has another name."""
    if inspect.isclass(value):
        own = [base for base in value.__mro__ if base.__module__.startswith(("hub.", "schemas."))]
        members = {key for base in own for key in (*vars(base), *inspect.get_annotations(base))}
        found = {name: _signature(value) if dataclasses.is_dataclass(value) or name == "HubError" else {}}
        for member in sorted(key for key in members if not key.startswith("_")):
            method = getattr(value, member, None)
            found |= _api(f"{name}.{member}", method if inspect.isroutine(method) else None)
        return found
    if inspect.isroutine(value):
        return {"async " * inspect.iscoroutinefunction(value) + name: _signature(value)}
    found = {name: {}}
    for member in typing.get_args(value):  # the events
        found |= _api(f"{name}.{member.__name__}", member) if inspect.isclass(member) else {}
    return found


def surface(folder):
    import typer

    import aahub
    from hub.cli.main import app
    from hub.serve.mcp_tools import make_tools
    from schemas.catalog import PUBLISHED, json_schema
    from schemas.errors import EXIT_CODES

    assert Path(aahub.__file__).parent == folder
    tools = make_tools(*(Mock() for _ in inspect.signature(make_tools).parameters))
    return {
        "commands": _commands(typer.main.get_command(app)),
        "api": {
            key: value for name in aahub.__all__ for key, value in _api(name, getattr(aahub, name)).items()
        },
        "schemas": {name: json.loads(json_schema(name)) for name in PUBLISHED},
        "tools": {name: tool.schema for name, tool in tools.items()},
        "exit_codes": EXIT_CODES,
    }


if __name__ == "__main__":
    sys.path.insert(0, sys.argv[1])
    print(json.dumps(surface(Path(sys.argv[1])), default=str))
