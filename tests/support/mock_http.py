"""HTTP servers on loopback: a scripted one, or a real app."""

import json
import socket
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import uvicorn

from support.server import wait_until


@dataclass
class Request:
    method: str
    path: str
    headers: object
    body: object


@dataclass
class Reply:
    body: object = b""  # bytes are sent as they are, and anything else as JSON
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Mock:
    respond: object  # from a Request to a Reply; a test may swap it
    url: str = ""
    requests: list = field(default_factory=list)


@contextmanager
def mock_server(respond):
    mock = Mock(respond)

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            mock.requests.append(request := Request(self.command, self.path, self.headers, json.loads(sent or "null")))
            reply = mock.respond(request)
            body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
            with suppress(ConnectionError):
                self.send_response(reply.status)
                for name, value in ({"Content-Length": len(body)} | reply.headers).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(b"" if self.command == "HEAD" else body)

        do_GET = do_HEAD = do_POST = answer

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        mock.url = f"http://127.0.0.1:{server.server_port}"
        try:
            yield mock
        finally:
            server.shutdown()


@contextmanager
def running(app):
    """Yield the address of an ASGI app, served on a thread."""
    server = uvicorn.Server(uvicorn.Config(app, log_level="critical"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        wait_until(lambda: server.started)
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()
