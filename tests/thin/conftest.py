import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest


class Site(ThreadingHTTPServer):
    """A loopback server. Each path has its answers in turn, and then the last one for ever."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answers = {}
        self.requests = []
        self.closing = threading.Event()

    def on(self, path, body="", status=200, **headers):
        """`body` is text, bytes, a dict to send as JSON, or None never to answer."""
        self.answers.setdefault(path, []).append((status, headers, body))
        return self.url + path


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = SimpleNamespace(method=self.command, path=self.path, headers=self.headers, body=sent)
        self.server.requests.append(request)
        answers = self.server.answers.get(self.path.partition("?")[0], [(404, {}, "")])
        status, headers, body = answers.pop(0) if len(answers) > 1 else answers[0]
        if body is None:
            self.server.closing.wait()
            return
        body = json.dumps(body) if isinstance(body, dict) else body
        with suppress(OSError):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name.replace("_", "-"), value)
            self.end_headers()
            self.wfile.write(body.encode() if isinstance(body, str) else body)

    do_GET = do_POST = do_DELETE = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def site(monkeypatch, _scratch_environment):
    """Every service's address is set to this server, so that no test can reach a real one."""
    with Site() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        server.env = {
            f"AAHUB_{name.upper()}_URL": f"{server.url}/{name}" for name in ("exa", "horde", "pollinations")
        }
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server
        server.closing.set()
        server.shutdown()
