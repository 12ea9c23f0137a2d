"""A stand-in for a provider's chat completions, on loopback. Its replies are made from the question, by rule."""

import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-planted-0123456789abcdef"


def completion(content, finish_reason="stop", model="stand-in-2027-01-01", **message):
    choice = {"index": 0, "message": {"role": "assistant", "content": content, **message}}
    usage = {"prompt_tokens": 11, "completion_tokens": 7, "total_tokens": 18}
    reply = {"id": "1", "object": "chat.completion", "created": 0, "model": model, "usage": usage}
    return 200, reply | {"choices": [choice | {"finish_reason": finish_reason}]}, {}


def refusal(status, message="", headers=None, **error):
    """Like some providers, it quotes the key."""
    return status, {"error": {"message": f"{message} (key: {KEY})", **error}}, headers or {}


def answer_to(body):
    return f"Advice from number {len(body['model'])} on: {body['messages'][-1]['content'][:60].strip()}."


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1  # so that a reply leaves in one piece

    def do_POST(self):
        body, server = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server
        server.asked.append({"at": time.monotonic(), "path": self.path, "key": self.headers["Authorization"], **body})
        status, reply, headers = server.reply(body) or completion(answer_to(body), model=f"{body['model']}-2027-01-01")
        content = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(content), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


class StandIn(ThreadingHTTPServer):
    """Set `reply` to a function of a request's body that gives its status, body and headers, or None for the usual."""

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.asked, self.reply = f"http://127.0.0.1:{self.server_port}/v1", [], lambda body: None

    def handle_error(self, *_):
        pass  # A client that gives up hangs up.

    def environment(self, name="LAB", **settings):
        return {
            f"CLINSTUDY_ENDPOINT_{name}_{key}": str(value)
            for key, value in {"URL": self.url, "KEY": KEY, **settings}.items()
        }


@contextmanager
def stand_in():
    with StandIn() as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()
