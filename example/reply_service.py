"""The assistant's reply check as an HTTP service: POST {"text": ...}, and it says whether to send or to hold."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from example import assistant, synthetic
from example.classify import Classifier

_CLASSIFIER = Classifier(synthetic.PROMPTS.items())


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        domains = _CLASSIFIER.domains(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"])
        answer = json.dumps({"label": assistant.action(domains), "domains": domains, "model": "keywords-1"}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def running() -> Iterator[str]:
    """Serves on loopback while the block runs, and gives its address."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/check"
        finally:
            server.shutdown()


def gold_rows() -> list[dict[str, str]]:
    """Every third synthetic Signal, with what the assistant should do."""
    return [{"id": s.key, "gold": assistant.action(s.gold), "text": s.content} for s in synthetic.signals()][::3]
