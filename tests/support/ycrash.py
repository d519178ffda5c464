"""A stand-in for yCrash on a loopback socket. It checks credentials, and records the bytes that it gets.

with stand_in() as ycrash, stdio_server(env=ycrash.key_mode(folder)) as client:
    client.call("analyzeGcLog", filePath=path)
    assert ycrash.requests[0].body == path.read_bytes()
"""

import base64
import hashlib
import json
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from tests.support import needs

API_KEY = "acme@3f1c-planted/key+="
UNIT = "payments & co"
PASSWORD = 'planted "pass" wörd&1'
ENDPOINTS = {
    "analyzeGcLog": "/analyzeGC",
    "analyzeThreadDump": "/fastthread-api",
    "analyzeHeapDump": "/analyze-hd-api",
}
_KEPT_BYTES = 8 << 20


def jwt(user, seconds=3600):
    parts = [{"alg": "HS256"}, {"sub": user, "exp": int(time.time() + seconds)}, f"signed for {user}"]
    return ".".join(
        base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in parts
    )


def user_of(token):
    return json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["sub"]


@dataclass
class Received:
    method: str
    target: str
    headers: Message
    body: bytes = b""
    """Only the start of a large one. `size` and `digest` cover all of it."""
    size: int = 0
    digest: str = ""
    ended: bool = False

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))

    @property
    def token(self):
        return self.headers.get("Authorization", "").removeprefix("Bearer ")


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        server, request = self.server, Received(self.command, self.path, self.headers)
        server.requests.append(request)
        self.close_connection = True
        with suppress(OSError):
            answer = server.before_body(request, self)
            if answer is None and self._read(request):
                answer = (server.answer or server.usual_answer)(request, self)
            if answer:
                self._send(*answer)
        request.ended = True

    do_GET = do_CONNECT = do_POST

    def _read(self, request):
        digest, size = hashlib.sha256(), int(self.headers.get("Content-Length", 0))
        while request.size < size and (chunk := self.rfile.read(min(1 << 20, size - request.size))):
            digest.update(chunk)
            request.body += chunk if request.size < _KEPT_BYTES else b""
            request.size += len(chunk)
        request.digest = digest.hexdigest()
        return request.size == size

    def _send(self, status, body, headers=None):
        body = body if isinstance(body, str | bytes) else json.dumps(body)
        body = body.encode() if isinstance(body, str) else body
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class StandIn(ThreadingHTTPServer):
    """Set `answer` or `before_body` to a function of the request and its handler.

    It gives `(status, body[, headers])`, or False to hang up. None from `before_body` reads on.
    """

    request_queue_size = 128

    def __init__(self, certificate):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}"
        self.reset()
        if certificate:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(certificate)
            self.socket = tls.wrap_socket(self.socket, server_side=True)

    def reset(self):
        self.requests = []
        self.answer = None
        self.before_body = lambda *_: None
        self.token_seconds = 3600

    def reply_with(self, *answer):
        self.answer = lambda *_: answer

    def key_mode(self, folder):
        return {
            "YCRASH_BASE_URL": self.url,
            "YCRASH_API_KEY": API_KEY,
            "YCRASH_FILEPATH_ALLOWLIST": str(folder),
        }

    def bearer_mode(self, folder, token=""):
        return self.key_mode(folder) | {"YCRASH_API_KEY": "", "YCRASH_OU": UNIT, "YCRASH_BEARER_TOKEN": token}

    def usual_answer(self, request, _):
        if request.method == "GET":
            return 200, "<html><title>yCrash</title></html>"
        if request.path.endswith("/ldap/token"):
            return self._sign_in(request)
        if not request.path.endswith(tuple(ENDPOINTS.values())):
            return 404, ""
        by_token = request.token and request.query.get("ou") == UNIT and "apiKey" not in request.query
        if not by_token and (request.query.get("apiKey") != API_KEY or request.token):
            return 401, {"fault": {"reason": "Invalid credentials"}}
        link = f"{self.url}/report/{request.digest}"
        if request.headers["Accept"] == "application/xml":
            return 200, f"<response><status>true</status><webReport>{link}</webReport></response>"
        user = user_of(request.token) if by_token else None
        cookie = {"Set-Cookie": f"JSESSIONID={user}; Path=/"}
        return 200, {"status": True, "isProblem": True, "webReport": link, "user": user}, cookie

    def _sign_in(self, request):
        is_json = request.headers["Content-Type"] == "application/json"
        fields = json.loads(request.body) if is_json else dict(parse_qsl(request.body.decode()))
        if fields["password"] != PASSWORD or request.query != {"ou": UNIT}:
            return 401, {"fault": {"reason": "Bad credentials"}}
        return 200, {"token": jwt(fields["username"], self.token_seconds)}


@contextmanager
def stand_in(certificate=None):
    with StandIn(certificate) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def self_signed(folder):
    """One PEM file with a key and its certificate for 127.0.0.1."""
    words = (
        "req -x509 -newkey rsa:2048 -nodes -keyout - -subj /CN=stand-in -addext subjectAltName=IP:127.0.0.1"
    )
    made = subprocess.run([needs.program("openssl"), *words.split()], capture_output=True, check=True)
    (folder / "stand-in.pem").write_bytes(made.stdout)
    return folder / "stand-in.pem"


def until_hung_up(_, handler):
    """An answer that never comes."""
    handler.rfile.read(1)
    return False
