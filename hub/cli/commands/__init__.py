"""One module per top-level command, each with a Typer `app`."""
