"""The `aahub` command."""

import sys


def main() -> None:
    """Answer what needs no command-line parser before that parser's slow import."""
    match sys.argv[1:]:
        case ["--version"]:
            from hub.version import VERSION

            print(f"aahub {VERSION}")
        case ["--internal", module, *arguments]:
            from importlib import import_module

            import_module(f"hub.{module}").main(*arguments)
        case arguments:
            from hub.cli.main import run

            sys.exit(run(arguments))


if __name__ == "__main__":
    main()
