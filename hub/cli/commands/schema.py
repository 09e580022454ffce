from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def schema(
    name: Annotated[str | None, typer.Argument(help="A type, such as Task. Without it, list them.")] = None,
) -> None:
    """Print the JSON Schema of a type that aahub reads or prints."""
    from schemas.catalog import PUBLISHED, json_schema
    from schemas.errors import HubError

    if name is None:
        print("\n".join(PUBLISHED))
        return
    wanted = name.lower().removesuffix(".json").replace("-", "").replace("_", "")
    found = next((known for known in PUBLISHED if known.lower() == wanted), None)
    if found is None:
        raise HubError(f"There is no schema named {name!r}.", recovery=f"Use one of: {', '.join(PUBLISHED)}.")
    print(json_schema(found), end="")
