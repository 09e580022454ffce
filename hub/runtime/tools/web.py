"""web_search and webfetch."""

from hub.runtime.tools.base import Action, Arguments, Room, tool
from hub.runtime.tools.context import ToolContext
from schemas.thread import Returned
from schemas.tools import ToolCall


class SearchArguments(Arguments):
    query: str


@tool(SearchArguments)
def web_search(context: ToolContext, args: SearchArguments) -> Action:
    """Search the web."""

    async def run(room: Room) -> Returned:
        from hub.runtime.utilities import web_search as exa

        return Returned(text=room.fit(await exa.web_search(args.query)))

    return Action(run=run)


class FetchArguments(Arguments):
    url: str


@tool(FetchArguments)
def webfetch(context: ToolContext, args: FetchArguments) -> Action:
    """Read a web page."""
    from hub.runtime.utilities import webfetch as pages

    target = pages.parse_address(args.url)
    asked_already = pages.is_plainly_private(target.host)

    async def permit(hop: pages.Hop) -> bool:
        if not hop.redirected and (asked_already or not hop.private):
            return True
        call = ToolCall(id=hop.url, name="webfetch", args={"url": hop.url})
        return (await context.decide(call, always_ask=hop.private)).decision == "approve"

    async def run(room: Room) -> Returned:
        page = await pages.webfetch(str(target), permit=permit)
        shown = room.fit(page.text)
        truncated = page.truncated or shown != page.text
        moved = f"[From {page.url}]\n" * (page.url != str(target))
        text = moved + (shown or "[The page has no text.]") + "\n[The page was cut.]" * truncated
        return Returned(text=text, truncated=truncated)

    return Action(run=run, args={"url": str(target)}, always_ask=asked_already)
