"""A small OpenID Connect provider on loopback, which vouches for whoever `claims` describes."""

import json
import threading
import time
from base64 import urlsafe_b64encode
from contextlib import contextmanager
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt

CLIENT, SECRET = "clinstudy", "a secret that only this test and its provider share"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, issuer = urlsplit(self.path), self.server.url
        if url.path == "/authorization":
            self.server.asked = asked = dict(parse_qsl(url.query))
            outcome = {"code": "code"} if self.server.claims else {"error": "access_denied"}
            self.reply({}, 302, Location=f"{asked['redirect_uri']}?{urlencode(outcome | {'state': asked['state']})}")
        elif url.path == "/userinfo":
            self.reply(self.server.claims)
        else:
            endpoints = {f"{name}_endpoint": f"{issuer}/{name}" for name in ("authorization", "token", "userinfo")}
            self.reply({"issuer": issuer, "jwks_uri": f"{issuer}/keys", **endpoints})

    def do_POST(self):
        sent = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        challenge = urlsafe_b64encode(sha256(sent["code_verifier"].encode()).digest()).decode().rstrip("=")
        if (sent["client_secret"], challenge) != (SECRET, self.server.asked["code_challenge"]):
            return self.reply({"error": "invalid_grant"}, 400)
        claims = self.server.claims | {"iss": self.server.url, "aud": CLIENT, "exp": int(time.time()) + 60}
        key = jwt.PyJWK({"kty": "oct", "k": urlsafe_b64encode(SECRET.encode()).decode()})
        return self.reply({"access_token": "access", "token_type": "Bearer", "id_token": jwt.encode(claims, key)})

    def reply(self, body, status=200, **headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Type": "application/json"}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@contextmanager
def running():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.claims = f"http://127.0.0.1:{server.server_port}", {}
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()
