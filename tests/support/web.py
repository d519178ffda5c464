"""A small web server on loopback, for tests of what the product fetches."""

import contextlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextlib.contextmanager
def serving(pages, address="127.0.0.1"):
    """`pages` maps a path to `(status, headers, body)`, or to a function that returns that.

    Yields the server, with `url` and the `requests` that it got.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self)
            page = pages.get(self.path.partition("?")[0], (404, {}, b""))
            status, headers, body = page() if callable(page) else page
            with contextlib.suppress(ConnectionError):
                self.send_response(status)
                for name, value in ({"Content-Length": len(body)} | headers).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((address, 0), Handler) as server:
        server.requests = []
        server.url = f"http://{address}:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
