"""The model that a chat starts on: the one that is set, else one that the user picks from a local server."""

import typer

from hub.cli.output import confirm, note
from hub.config.providers import NoModel, choose_model
from hub.config.settings import Settings


def ensure_model(settings: Settings, wanted: str | None, *, can_ask: bool) -> str | None:
    """The model that was picked, or None if there was one already."""
    if wanted or settings.model:
        choose_model(settings, wanted).find_key()
        return None
    import anyio

    from hub.runtime.servers import choose_or_offer

    try:
        return str(anyio.run(choose_or_offer, settings, None))
    except NoModel as error:
        if not (can_ask and error.offered):
            raise
        offered = {str(number): model for number, model in enumerate(error.offered, 1)}
    note("No model is set. Your local servers have these:")
    for number, model in offered.items():
        note(f"{number:>3}  {model}")
    while True:
        answer = typer.prompt("Which model?", default="1", err=True).strip()
        if (picked := offered.get(answer, answer)) in offered.values():
            break
        note(f"Give a number from 1 to {len(offered)}, or press Ctrl-C to stop.")
    if confirm(f"Use {picked} from now on?", default=True):
        from hub.config.editing import set_keys

        set_keys({"model": picked})
    return picked
