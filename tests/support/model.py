"""A model server on loopback that plays scripts."""

import json
import threading
from collections import deque
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.native import native_call
from tests.support.request import Request
from tests.support.steps import Cut, Fail, Hang, Quota, Reply, Say, Wait
from tests.support.wire import END_OF_CONTENT, anthropic, chat, google, responses

ROUTES = {
    "/messages": anthropic,
    "/responses": responses,
    "/chat/completions": chat,
    ":generateContent": google,
    ":streamGenerateContent": google,
}


class Script:
    def __init__(self, steps, marker, api):
        self.steps = deque(steps)
        self.marker = marker
        self.api = api
        self.requests = []
        self._repeats = 0

    @property
    def finished(self):
        return not self.steps

    def take(self):
        self._repeats += 1
        if self._repeats < getattr(self.steps[0], "times", 1):
            return self.steps[0]
        self._repeats = 0
        return self.steps.popleft()


class ModelServer:
    """Answers each request with the next step of a script, or with `default` when no step is left."""

    def __init__(self):
        self.default = Say("Done.")
        self.all_requests = []
        self.outside = []
        """Hosts that a CLI tried to reach. The server is their proxy, and refuses."""
        self.pages = {}
        """A status and a body for each ending of a path, as of a vendor's service for accounts."""
        self._scripts = []
        self._asides = []
        self._faults = []
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.model = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()

    def script(self, *steps, marker=None, api=None):
        """Play `steps` to requests in `api` whose user text holds `marker`. Replaces a like script."""
        script = Script(steps, marker, api)
        with self._lock:
            self._scripts = [old for old in self._scripts if (old.marker, old.api) != (marker, api)]
            self._scripts.append(script)
        return script

    def aside(self, matches, step):
        """Answer every request for which `matches(request)` is true with `step`, outside the scripts."""
        self._asides.append((matches, step))

    def base_url(self, api):
        return f"{self.url}/v1" if api.startswith("openai") else self.url

    @property
    def requests(self):
        return [request for request in self.all_requests if not request.side]

    @property
    def last(self):
        return self.requests[-1]

    def close(self):
        """Stop, and raise what a callable step raised."""
        self._closed.set()
        self._http.shutdown()
        self._http.server_close()
        if self._faults:
            raise self._faults[0]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _answer(self, request):
        step = next((step for matches, step in self._asides if matches(request)), None)
        if step is None and request.client != "hub" and not request.tools:
            step = _side_answer(request)
        request.side = step is not None
        script = None
        with self._lock:
            if step is None and (script := self._choose(request)):
                script.requests.append(request)
            step = self._take(script) if step is None else step
            self.all_requests.append(request)
        while callable(step) or isinstance(step, Wait):
            if callable(step):
                step = step(request)
                continue
            step.reached.set()
            while not (step.event.wait(0.05) or self._closed.is_set()):
                pass
            with self._lock:
                step = self._take(script)
        return step

    def _take(self, script):
        return script.take() if script and script.steps else self.default

    def _choose(self, request):
        """Of the scripts that fit: one with steps left, then the latest marker, then one for this API."""
        text = request.user_text
        fitting = [
            script
            for script in self._scripts
            if script.api in (None, request.api) and (script.marker is None or script.marker in text)
        ]

        def rank(script):
            position = text.rfind(script.marker) if script.marker else -1
            return position >= 0, not script.finished, position, len(script.marker or ""), bool(script.api)

        return max(fitting, key=rank, default=None)


def _side_answer(request):
    """A CLI's request without tools wants a title, a summary or a routing decision."""
    config = request.body.get("generationConfig", {})
    schema = config.get("responseJsonSchema") or config.get("responseSchema")
    return Say(json.dumps(_example(schema)) if schema else "Scripted title")


def _example(schema):
    if "enum" in schema:
        return "user" if "user" in schema["enum"] else schema["enum"][0]
    kind = schema.get("type", "string").lower()
    if kind == "object":
        return {name: _example(inner) for name, inner in schema.get("properties", {}).items()}
    return {"array": [], "boolean": False, "integer": 1, "number": 0}.get(kind, "scripted")


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):  # tests cancel and kill clients
            super().handle()

    def do_CONNECT(self):
        self.server.model.outside.append(self.path)
        self._send(403, {})

    def do_HEAD(self):
        self._send(200, "")

    def do_GET(self):
        if self.path.partition("?")[0].endswith("/models"):
            self._send(200, {"object": "list", "data": [{"id": "scripted", "object": "model"}], "models": []})
        else:
            self._send_page()

    def do_POST(self):
        raw = self._read_body()
        route = self.path.partition("?")[0]
        wire = next((wire for ending, wire in ROUTES.items() if route.endswith(ending)), None)
        if route.endswith(("/count_tokens", ":countTokens")):
            self._send(200, {"input_tokens": len(raw) // 4, "totalTokens": len(raw) // 4})
        elif wire is None:
            self._send_page()
        else:
            headers = {name.lower(): value for name, value in self.headers.items()}
            request = Request(wire, self.path, headers, json.loads(raw))
            try:
                step = self.server.model._answer(request)
            except Exception as fault:
                self.server.model._faults.append(fault)
                step = Fail(400, message=f"The script raised {fault!r}")
            self._play(step, request)

    def _send_page(self):
        route, pages = self.path.partition("?")[0], self.server.model.pages
        self._send(*next((page for ending, page in pages.items() if route.endswith(ending)), (404, {})))

    def _read_body(self):
        if "chunked" not in self.headers.get("transfer-encoding", ""):
            length = int(self.headers.get("content-length", 0))
            if len(body := self.rfile.read(length)) < length:
                raise ConnectionResetError
            return body
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def _play(self, step, request):
        match step:
            case Quota():
                self._play(request.wire.quota(step), request)
            case Fail(status, headers, body):
                phrase = "Overloaded" if status == 529 else HTTPStatus(status).phrase
                worded = request.wire.error(status, step.message or phrase)
                self._send(status, worded if body is None else body, headers)
            case Hang(text):
                if text and request.streams:
                    self._stream(Reply(text), request, whole=False)
                step.reached.set()
                self.server.model._closed.wait()
                self.close_connection = True
            case Cut(text, clean):
                if request.streams:
                    self._stream(Reply(text), request, whole=False)
                    if clean:
                        self._chunk(b"")
                self.close_connection = True
            case _:
                self._reply(step, request)

    def _reply(self, step, request):
        if not isinstance(step, Reply):
            step = Reply(*step) if isinstance(step, list | tuple) else Reply(step)
        parts = [native_call(part, request) for part in step.parts]
        reply = Reply(
            *parts, usage=step.usage, truncated=step.truncated, filtered=step.filtered, headers=step.headers
        )
        if request.streams:
            self._stream(reply, request, whole=True)
            self._chunk(b"")
        else:
            self._send(200, request.wire.whole(reply, request.model))

    def _stream(self, reply, request, whole):
        self._head(
            200, {"content-type": "text/event-stream", "transfer-encoding": "chunked", **reply.headers}
        )
        for event in request.wire.stream(reply, request.model):
            if event is not END_OF_CONTENT:
                name, data = event
                line = f"data: {data if isinstance(data, str) else json.dumps(data)}\n\n"
                self._chunk((f"event: {name}\n{line}" if name else line).encode())
            elif not whole:
                return

    def _chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def _send(self, status, body, headers=None):
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self._head(
            status, {"content-type": "application/json", "content-length": len(data), **(headers or {})}
        )
        self.wfile.write(data)

    def _head(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
