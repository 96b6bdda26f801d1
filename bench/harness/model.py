"""Runs a session against a scripted Chat Completions server on loopback."""

import json
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness.bench import Call, Site
from harness.outcome import require


@dataclass(frozen=True)
class Request:
    body: bytes
    # From the sending of the reply before it until its own last byte: the host's work in one step.
    seconds: float


def stream(step: int, call: Call | None) -> bytes:
    delta: dict[str, object] = {"content": "Done."}
    if call:
        function = {"name": call[0], "arguments": json.dumps(call[1])}
        delta = {"tool_calls": [{"index": 0, "id": f"call_{step}", "type": "function", "function": function}]}
    choice = {"index": 0, "delta": delta, "finish_reason": "tool_calls" if call else "stop"}
    return f"data: {json.dumps({'choices': [choice]})}\n\ndata: [DONE]\n\n".encode()


@contextmanager
def scripted(steps: int, script: Callable[[int], Call]) -> Iterator[tuple[list[str], list[Request]]]:
    """The model makes the script's call for each step, from 0, and then answers.

    Gives the flags for `run`, and the list that takes the requests. No compaction is ever needed.
    """
    requests: list[Request] = []
    replied = time.perf_counter()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self) -> None:
            nonlocal replied
            body = self.rfile.read(int(self.headers["Content-Length"]))
            step = len(requests)
            requests.append(Request(body, time.perf_counter() - replied))
            reply = stream(step, script(step) if step < steps else None)
            head = f"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nContent-Length: {len(reply)}"
            replied = time.perf_counter()
            self.wfile.write(f"{head}\r\n\r\n".encode() + reply)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        model = ["--model=compatible/scripted", f"--base-url=http://127.0.0.1:{server.server_port}/v1"]
        limits = [f"--max-steps={steps + 1}", "--context-window=100000000"]
        try:
            yield model + limits, requests
        finally:
            server.shutdown()
    require(len(requests) == steps + 1, f"{steps} steps took {len(requests)} requests")


def session(site: Site, steps: int, script: Callable[[int], Call]) -> tuple[list[Request], int]:
    """Gives the requests and the host's peak memory."""
    with scripted(steps, script) as (flags, requests):
        peak = site.cofferdam("run", "Look through the project.", "--yes", *flags).peak()
    return requests, peak
