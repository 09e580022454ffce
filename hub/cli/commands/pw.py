import json
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from hub.config.paths import expanded
from hub.runtime.utilities import browser
from schemas.text import head_and_tail, printable

MAX_OUTPUT = 100_000

app = typer.Typer(help="Drive a headless Chromium that stays open between commands. Provisional.")

Selector = Annotated[str, typer.Argument(help="A Playwright selector, such as '#id' or 'text=Save'.")]
Timeout = Annotated[float, typer.Option(min=0.1, max=3600, help="Seconds to wait.")]

_TAKES_ANY_TEXT = {"ignore_unknown_options": True}


def _run(action: str, *arguments: Any, timeout: float = 10) -> None:
    result = browser.send(action, *arguments, timeout=timeout)
    if result is not None:
        text = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
        print(printable(head_and_tail(text, MAX_OUTPUT)))


@app.command()
def start() -> None:
    """Start the browser. It stops by itself after 30 idle minutes."""
    print(browser.start_browser())


@app.command()
def stop() -> None:
    """Close the browser."""
    if browser.is_running():
        _run("stop")


@app.command()
def goto(url: str, timeout: Timeout = 30) -> None:
    """Open a URL or a file, and print the status, address and title."""
    if "://" not in url and not url.startswith(("about:", "data:")):
        url = Path(url).resolve().as_uri() if Path(url).is_file() else f"http://{url}"
    _run("goto", url, timeout=timeout)


@app.command(context_settings=_TAKES_ANY_TEXT)
def fill(selector: Selector, value: str, timeout: Timeout = 10) -> None:
    """Replace a field's text."""
    _run("fill", selector, value, timeout=timeout)


@app.command()
def press(selector: Selector, key: str, timeout: Timeout = 10) -> None:
    """Press a key, such as Enter, in an element."""
    _run("press", selector, key, timeout=timeout)


@app.command("selectOption")
def select_option(selector: Selector, value: str, timeout: Timeout = 10) -> None:
    """Choose an option by its value or label."""
    _run("select_option", selector, value, timeout=timeout)


@app.command("getAttribute")
def get_attribute(selector: Selector, name: str, timeout: Timeout = 10) -> None:
    """Print an element's attribute."""
    _run("get_attribute", selector, name, timeout=timeout)


@app.command("waitForSelector")
def wait_for_selector(
    selector: Selector,
    milliseconds: Annotated[
        int | None, typer.Argument(min=1, max=3_600_000, help="How long to wait, in place of --timeout.")
    ] = None,
    state: Literal["visible", "hidden", "attached", "detached"] = "visible",
    timeout: Timeout = 10,
) -> None:
    """Wait for an element."""
    _run("wait_for_selector", selector, state, timeout=milliseconds / 1000 if milliseconds else timeout)


@app.command()
def screenshot(
    path: Annotated[Path, typer.Argument(dir_okay=False)] = Path("screenshot.png"),
    full_page: Annotated[bool, typer.Option("--full-page", "--fullPage", help="Beyond the window.")] = False,
    timeout: Timeout = 30,
) -> None:
    """Save a PNG or JPEG of the page."""
    _run("screenshot", str(expanded(path).absolute()), full_page, timeout=timeout)


@app.command(context_settings=_TAKES_ANY_TEXT)
def evaluate(
    script: str,
    body: Annotated[bool, typer.Option("--body", help="It is a function's body, with `return`.")] = False,
    timeout: Timeout = 10,
) -> None:
    """Print the value of a JavaScript expression: text as it is, anything else as JSON."""
    _run("evaluate", f"async () => {{\n{script}\n}}" if body else script, timeout=timeout)


@app.command("setViewportSize")
def set_viewport_size(
    width: Annotated[int, typer.Argument(min=1, max=10_000)],
    height: Annotated[int, typer.Argument(min=1, max=10_000)],
) -> None:
    """Resize the window."""
    _run("set_viewport_size", width, height)


def _add_element_command(name: str, action: str, summary: str) -> None:
    @app.command(name, help=summary)
    def command(selector: Selector, timeout: Timeout = 10) -> None:
        _run(action, selector, timeout=timeout)


def _add_page_command(name: str, action: str, summary: str) -> None:
    @app.command(name, help=summary)
    def command(timeout: Timeout = 30) -> None:
        _run(action, timeout=timeout)


_add_element_command("click", "click", "Click an element.")
_add_element_command("dblclick", "dblclick", "Double-click an element.")
_add_element_command("hover", "hover", "Move the pointer over an element.")
_add_element_command("check", "check", "Tick a box.")
_add_element_command("uncheck", "uncheck", "Clear a box.")
_add_element_command("textContent", "text_content", "Print an element's text, hidden parts too.")
_add_element_command("innerText", "inner_text", "Print an element's visible text.")
_add_element_command("innerHTML", "inner_html", "Print an element's HTML.")
_add_element_command("inputValue", "input_value", "Print a field's value.")
_add_page_command("content", "content", "Print the page's HTML.")
_add_page_command("title", "title", "Print the page's title.")
_add_page_command("url", "url", "Print the page's address.")
_add_page_command("reload", "reload", "Load the page again.")
_add_page_command("goBack", "go_back", "Go to the page before.")
_add_page_command("console", "console", "Print the console messages and errors since the last call.")
