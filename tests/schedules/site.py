"""A web site on loopback whose pages a test can change."""

import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Site(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.pages = {}
        self.requests = []
        self.closing = threading.Event()

    def serve(self, path, body="", status=200, **headers):
        """`body` may be a function that is given the handler and answers by itself. Returns the URL."""
        self.pages[path] = (body, status, {name.replace("_", "-"): value for name, value in headers.items()})
        return f"http://127.0.0.1:{self.server_port}{path}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self)
        body, status, headers = self.server.pages.get(self.path, ("No such page", 404, {}))
        with suppress(ConnectionError):
            if callable(body):
                body(self)
            elif "ETag" in headers and self.headers["If-None-Match"] == headers["ETag"]:
                self.answer("", 304)
            else:
                self.answer(body, status, headers)

    do_HEAD = do_GET

    def answer(self, body, status=200, headers=()):
        data = body.encode() if isinstance(body, str) else body
        self.send_response_only(status)
        for name, value in {"Content-Length": len(data), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    def log_message(self, *_):
        pass
