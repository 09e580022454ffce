"""What a task asks of its model. OpenCode itself would drop an image, or an effort, and go on."""

from collections.abc import Collection

from adapters.endings import unsupported
from adapters.opencode.events import LABEL
from adapters.protocol import AgentRequest, AttachedImage


def require_of_model(request: AgentRequest, name: str, *, sees: bool, variants: Collection[str]) -> None:
    if request.images and not sees:
        raise unsupported(
            f"{LABEL} does not know {name} as a model that takes images.",
            "Name another with --model, or add `image` to its `modalities.input` in opencode.json.",
        )
    if request.effort and request.effort not in variants:
        raise unsupported(
            f"In {LABEL}, {name} has no effort `{request.effort}`.",
            f"Its variants are: {', '.join(variants)}."
            if variants
            else "It has no variants, so give no effort.",
        )


def data_url(image: AttachedImage) -> str:
    return f"data:{image.media_type};base64,{image.base64()}"
