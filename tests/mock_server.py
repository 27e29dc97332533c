"""A chat server on loopback whose every reply a test decides."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def completion(text, finish_reason="stop", refusal=None, logprobs=None):
    choice = {"message": {"content": text, "refusal": refusal}, "finish_reason": finish_reason}
    if logprobs:
        choice["logprobs"] = {"content": [{"token": "x", "logprob": each} for each in logprobs]}
    return 200, {"choices": [choice]}


def failure(status, message="no"):
    return status, {"error": {"message": message}}


def prompt_of(body):
    return body["messages"][0]["content"][-1]["text"]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send(200, {"data": [{"id": name} for name in self.server.models]})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body)
        self.server.keys.add(self.headers["Authorization"])
        self._send(*self.server.reply(body))

    def _send(self, status, content, headers=()):
        data = json.dumps(content).encode()
        with suppress(ConnectionError):  # the client has timed out, or was killed
            self.send_response(status)
            usual = {"Content-Type": "application/json", "Content-Length": len(data)}
            for name, value in (usual | {"Retry-After-Ms": 1} | dict(headers)).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


@contextmanager
def serving(reply, models=("mock",)):
    """`reply(body)` gives a status and a JSON value, and perhaps headers."""
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.reply, server.models, server.requests, server.keys = reply, models, [], set()
        server.address = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
