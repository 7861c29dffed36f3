"""A package index and a conda channel on loopback, behind one link of limited speed."""

import re
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote, unquote

BLOCK = 1 << 16
BURST = 0.02  # seconds of idleness that may be made up for, as a router's buffer would


class Link:
    """All connections share it."""

    def __init__(self, bytes_a_second: float) -> None:
        self._speed, self._free_at, self._lock = bytes_a_second, 0.0, threading.Lock()

    def carry(self, size: int) -> None:
        with self._lock:
            self._free_at = max(self._free_at, time.monotonic() - BURST) + size / self._speed
            wait = self._free_at - time.monotonic()
        time.sleep(max(wait, 0))


@contextmanager
def serve(files: Mapping[str, Path], link: Link) -> Iterator[str]:
    """Yields its address. A path gives the file of that name, and a folder lists them all."""
    page = "".join(f'<a href="/{quote(name)}">{name}</a>' for name in files).encode()

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def do_GET(self) -> None:
            if self.path.endswith("/"):
                self._start(200, {"Content-Length": len(page), "Content-Type": "text/html"})
                link.carry(len(page))
                self.wfile.write(page)
                return
            path = files[unquote(self.path).rpartition("/")[2]]
            size = path.stat().st_size
            first, last = re.findall(r"(\d*)-(\d*)", self.headers.get("Range", "0-"))[0]
            start, end = int(first), min(int(last or size) + 1, size)
            span = {"Content-Range": f"bytes {start}-{end - 1}/{size}"}
            self._start(206, {"Content-Length": end - start, **span})
            with path.open("rb") as file, suppress(ConnectionError):
                for position in range(start, end, BLOCK):
                    link.carry(count := min(BLOCK, end - position))
                    self.connection.sendfile(file, position, count)

        def _start(self, status: int, headers: Mapping[str, object]) -> None:
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, str(value))
            self.end_headers()

        def log_message(self, *_: object) -> None:
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

        def handle_error(self, *_: object) -> None:
            pass  # a client that splits a file hangs up on purpose

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
