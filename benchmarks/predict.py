"""What Warden adds to a live classifier's own time, on synthetic rows.

    python -m benchmarks.predict [--rows 20000] [--repeats 3]

Each time is the best of the repeats, and covers the whole of `warden.classify`. The endpoint is another process on
loopback that answers after 50 ms.
"""

import argparse
import asyncio
import multiprocessing
import sys
import tempfile
import time
from multiprocessing.connection import Connection
from typing import Any

import warden

ECHO = """
import json, sys
for line in sys.stdin:
    print(json.dumps({"id": json.loads(line)["id"], "label": "x"}), flush=True)
"""


def label(text: str) -> str:
    return "x"


def whole_answer(text: str) -> dict[str, Any]:
    return {"label": "x", "confidence": 0.9, "cost": 0.001, "model": "m1"}


async def label_later(text: str) -> str:
    return "x"


def serve(port: Connection) -> None:
    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while head := await reader.readuntil(b"\r\n\r\n"):
                await reader.readexactly(int(head.lower().split(b"content-length:")[1].split()[0]))
                await asyncio.sleep(0.05)
                writer.write(b'HTTP/1.1 200 OK\r\nContent-Length: 13\r\n\r\n{"label":"x"}')
        except asyncio.IncompleteReadError:
            writer.close()

    async def forever() -> None:
        server = await asyncio.start_server(answer, "127.0.0.1", 0)
        port.send(server.sockets[0].getsockname()[1])
        await server.serve_forever()

    asyncio.run(forever())


def seconds(classifier: Any, rows: int, repeats: int, *, stored: bool = False, **options: Any) -> float:
    gold = warden.read_gold([{"id": n, "gold": "x", "text": f"synthetic row {n} " * 8} for n in range(rows)])
    times = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as folder:
            storing = {"version": "1", "store": folder} if stored else {}
            started = time.perf_counter()
            made = warden.classify(classifier, gold, **options, **storing)
            times.append(time.perf_counter() - started)
        assert (made.live_run.made, made.live_run.failures) == (rows, {})
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=[theirs], daemon=True).start()
    cases: dict[str, tuple[Any, dict[str, Any]]] = {
        "function": (label, {}),
        "function, JSON answer": (whole_answer, {}),
        "function, JSON answer, stored": (whole_answer, {"stored": True}),
        "function, concurrency 8": (label, {"concurrency": 8}),
        "function, isolated": (label, {"isolate": True}),
        "async function": (label_later, {}),
        "program": (warden.Program([sys.executable, "-c", ECHO]), {}),
    }
    for name, (classifier, options) in cases.items():
        taken = seconds(classifier, arguments.rows, arguments.repeats, **options)
        print(f"{name:32}{taken / arguments.rows * 1000:7.3f} ms a row")
    taken = seconds(warden.Endpoint(f"http://127.0.0.1:{ours.recv()}"), 1000, arguments.repeats, concurrency=32)
    print(f"{'50 ms endpoint, concurrency 32':32}{taken:7.3f} s for 1,000 rows, of which 1.6 s is the endpoint's own")


if __name__ == "__main__":
    main()
