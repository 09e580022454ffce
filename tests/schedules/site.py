"""A web site on loopback whose pages a test can change."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Site(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pages = {}
        self.requests = []
        self.closing = threading.Event()

    def on(self, path, body="", status=200, **headers):
        """Add an answer, and return the URL. A path gives its answers in turn, and then the last for ever.

        `body` is text, bytes, a dict to send as JSON, None never to answer, or a function that is given
        the handler and answers by itself.
        """
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        self.pages.setdefault(path, []).append((body, status, named))
        return self.url + path

    def serve(self, path, body="", status=200, **headers):
        """As `on`, in place of the path's earlier answers."""
        url = self.on(path, body, status, **headers)
        del self.pages[path][:-1]
        return url

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(self)
        path = self.path if self.path in self.server.pages else self.path.partition("?")[0]
        answers = self.server.pages.get(path, [("No such page", 404, {})])
        body, status, headers = answers.pop(0) if len(answers) > 1 else answers[0]
        with suppress(ConnectionError):
            if body is None:
                self.server.closing.wait()
            elif callable(body):
                body(self)
            elif "ETag" in headers and self.headers["If-None-Match"] == headers["ETag"]:
                self.answer("", 304)
            else:
                self.answer(body, status, headers)

    do_HEAD = do_POST = do_DELETE = do_GET

    def answer(self, body, status=200, headers=()):
        body = json.dumps(body) if isinstance(body, dict) else body
        data = body.encode() if isinstance(body, str) else body
        self.send_response_only(status)
        for name, value in {"Content-Length": len(data), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    def log_message(self, *_):
        pass
