from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from hub.cli.output import note
from hub.config.paths import expanded

app = typer.Typer()


@app.command()
def gen(
    prompt: Annotated[str, typer.Argument(help="What the image shows.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="The file to write.")],
    width: Annotated[int, typer.Option(min=64, max=3072)] = 512,
    height: Annotated[int, typer.Option(min=64, max=3072)] = 512,
    seed: Annotated[int | None, typer.Option(min=0, max=2**31 - 1, help="To get a like image again.")] = None,
    timeout: Annotated[float, typer.Option(min=1, help="Seconds to wait for each service.")] = 120,
) -> None:
    """Make an image with AI Horde, or else Pollinations. The prompt leaves this machine. Provisional."""
    import anyio

    from hub.runtime.utilities.images import ImageRequest, generate_image

    wanted = ImageRequest(prompt, width, height, seed)
    anyio.run(partial(generate_image, wanted, expanded(out), report=note, timeout=timeout))
    print(out)
