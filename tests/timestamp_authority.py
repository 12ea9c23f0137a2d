"""A real RFC 3161 authority, made of OpenSSL, on loopback."""

import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from tests.servers import program

CONFIG = """
[tsa]
default_tsa = local
[local]
serial = serial
signer_cert = signer.pem
signer_key = signer.key
signer_digest = sha256
default_policy = 1.2.3.4.1
digests = sha256
ess_cert_id_alg = sha256
"""
NEW_KEY = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 36500"


class Authority:
    """Like most real ones, it sends its own certificate but not the root's."""

    def __init__(self, folder):
        self.folder, self.root = folder, folder / "root.pem"
        folder.mkdir(exist_ok=True)
        (folder / "tsa.cnf").write_text(CONFIG)
        (folder / "serial").write_text("01\n")
        self.openssl(f"{NEW_KEY} -keyout root.key -out root.pem -subj /CN=Test-root")
        self.openssl(
            f"{NEW_KEY} -keyout signer.key -out signer.pem -subj /CN=Test-authority -CA root.pem -CAkey root.key"
            " -addext extendedKeyUsage=critical,timeStamping -addext basicConstraints=CA:FALSE"
        )

    def openssl(self, arguments):
        command = [program("openssl"), *arguments.split()]
        return subprocess.run(command, cwd=self.folder, check=True, capture_output=True).stdout

    def reply(self, query):
        (self.folder / "query").write_bytes(query)
        return self.openssl("ts -reply -config tsa.cnf -queryfile query")


@contextmanager
def serving(reply, status=200, headers=()):
    """Yields the address of a server that answers each POST with `reply(body)`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = reply(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()
