"""The background process behind `aahub pw`: one page, driven over loopback by whoever has the token."""

import hmac
import json
import os
import secrets
import shutil
import socket
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser, Error, Page, Playwright, sync_playwright
from playwright.sync_api import TimeoutError as PageTimeout

from adapters.host.system import is_root, try_lock
from hub.config.files import write_atomically
from schemas.text import head_and_tail

IDLE_SECONDS = 30 * 60
MAX_REQUEST_BYTES = 10_000_000
MAX_CONSOLE_LINES = 200

_PROGRAMS = (
    *("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome", "microsoft-edge"),
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    r"C:\Program Files\Google\Chrome\Application\chrome.exe",
    r"C:\Program Files (x86)\Microsoft\Edge\Application\msedge.exe",
)
_PAGE_METHODS = {
    *("click", "dblclick", "hover", "check", "uncheck", "fill", "press", "select_option", "evaluate"),
    *("text_content", "inner_text", "inner_html", "input_value", "get_attribute", "content", "title"),
}


class Session:
    def __init__(self, browser: Browser) -> None:
        self.context = browser.new_context(accept_downloads=False)
        self.console: list[str] = []
        self.context.on("console", lambda message: self.log(f"{message.type}: {message.text}"))
        self.context.on("weberror", lambda failure: self.log(f"uncaught: {failure.error.message}"))
        self.context.new_page()

    def log(self, line: str) -> None:
        self.console = [*self.console[1 - MAX_CONSOLE_LINES :], line[:2_000]]

    @property
    def page(self) -> Page:
        """The newest tab, so that a link which opens one is followed."""
        return self.context.pages[-1] if self.context.pages else self.context.new_page()

    def act(self, action: str, arguments: list[Any], timeout: float) -> Any:
        self.context.set_default_timeout(timeout * 1000)
        page = self.page
        if action in _PAGE_METHODS:
            return getattr(page, action)(*arguments)
        match action:
            case "goto" | "reload" | "go_back":
                response = getattr(page, action)(*arguments)
                return f"{response.status if response else ''} {page.url} {page.title()}".strip()
            case "wait_for_selector":
                page.wait_for_selector(arguments[0], state=arguments[1])
            case "screenshot":
                path, full_page = arguments
                kind: Any = "jpeg" if path.lower().endswith((".jpg", ".jpeg")) else "png"
                page.screenshot(path=path, full_page=full_page, type=kind)
                return path
            case "set_viewport_size":
                page.set_viewport_size({"width": arguments[0], "height": arguments[1]})
            case "url":
                return page.evaluate("location.href")
            case "console":
                page.wait_for_timeout(0)  # events arrive only during a call
                lines, self.console = self.console, []
                return "\n".join(lines)
        return None


def main(state_file: str) -> None:
    """The first line of stdout says whether the browser started."""
    state = Path(state_file)
    lock = _take_lock(state.with_suffix(".lock"))
    if lock is None:
        print(json.dumps({"result": "The browser is already running."}), flush=True)
        return
    os.chdir(state.parent)
    state.unlink(missing_ok=True)
    stopper = None
    with sync_playwright() as playwright, socket.create_server(("127.0.0.1", 0)) as listener:
        try:
            browser, greeting = _launch(playwright)
            session = Session(browser)
        except Error as error:
            recovery = "Install Chromium or Chrome, or set AAHUB_CHROMIUM to its path."
            message = f"Cannot start Chromium: {error.message.splitlines()[0]}"
            print(json.dumps({"error": message, "recovery": recovery, "class": "not_installed"}), flush=True)
            return
        token = secrets.token_hex(16)
        write_atomically(
            state, json.dumps({"port": listener.getsockname()[1], "token": token, "pid": os.getpid()})
        )
        try:
            print(json.dumps({"result": greeting}), flush=True)
            stopper = _serve(listener, token, session, browser)
        finally:
            state.unlink(missing_ok=True)
            browser.close()
    os.close(lock)
    if stopper:  # answered last, so that a `start` right after `stop` finds nothing left
        with stopper, suppress(OSError):
            stopper.sendall(b'{"result": null}')


def _take_lock(path: Path) -> int | None:
    """Tries for a while, since a command that checks for a running browser holds the lock briefly."""
    for _ in range(10):
        if (lock := try_lock(path)) is not None:
            return lock
        time.sleep(0.02)
    return None


def _launch(playwright: Playwright) -> tuple[Browser, str]:
    """With no program found, Playwright tries its own download."""
    program = os.environ.get("AAHUB_CHROMIUM") or next(filter(None, map(shutil.which, _PROGRAMS)), None)
    if not is_root():
        with suppress(Error):
            browser = playwright.chromium.launch(executable_path=program, chromium_sandbox=True)
            return browser, f"Chromium {browser.version} is running."
    browser = playwright.chromium.launch(executable_path=program)
    return browser, f"Chromium {browser.version} is running, without its sandbox, which cannot start here."


def _serve(listener: socket.socket, token: str, session: Session, browser: Browser) -> socket.socket | None:
    """Returns the connection that asked to stop, if one did."""
    listener.settimeout(IDLE_SECONDS)
    while browser.is_connected():
        try:
            connection, _ = listener.accept()
        except TimeoutError:
            break
        message = _receive(connection, token)
        if message and message["action"] == "stop":
            return connection
        with connection, suppress(OSError):
            if message:
                connection.sendall(_answer(session, message).encode())
    return None


def _receive(connection: socket.socket, token: str) -> dict[str, Any] | None:
    connection.settimeout(5)
    with (
        suppress(OSError, ValueError, TypeError, KeyError, RecursionError),
        connection.makefile("rb") as stream,
    ):
        message: dict[str, Any] = json.loads(stream.readline(MAX_REQUEST_BYTES))
        if hmac.compare_digest(message["token"], token):
            return message
    return None


def _answer(session: Session, message: dict[str, Any]) -> str:
    """The reply, as JSON. An error in one command leaves the page open for the next."""
    try:
        result = session.act(message["action"], message["arguments"], message["timeout"])
        return json.dumps({"result": result}, default=str)
    except Exception as error:
        failure = {
            "error": head_and_tail(str(error).strip(), 800),
            "recovery": _recovery(message["action"], error),
            "class": "timeout" if isinstance(error, PageTimeout) else "browser",
        }
        return json.dumps(failure)


def _recovery(action: str, error: Exception) -> str:
    if action == "evaluate" and isinstance(error, ValueError | RecursionError):
        return "Return only the fields that you need."
    if action == "evaluate" and "Illegal return" in str(error):
        return "A script with `return` needs --body."
    if isinstance(error, OSError):
        return "Check the path and its permissions."
    return "Look at the page with `aahub pw content` or `aahub pw screenshot`."
