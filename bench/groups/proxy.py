"""The time that the proxy adds to a request, and its memory over many."""

import json
import re
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from harness.bench import Bench, Site
from harness.figures import Comparison, compare, compare_memory, interleave, within
from harness.outcome import Missing, require
from harness.process import Command

REPLY = b'{"type":"message","content":[],"usage":{"input_tokens":1,"output_tokens":1}}'
STEPS_IN_A_MEGABYTE = 290


class Provider(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(REPLY)))
        self.end_headers()
        self.wfile.write(REPLY)

    def log_message(self, *_: object) -> None:
        pass


def conversation(number: int, steps: int) -> Iterator[bytes]:
    """The body of each request. Each step reads a file of about 3.5 KB."""
    messages = [json.dumps({"role": "user", "content": f"Review module {number}."})]
    for step in range(steps):
        text = "".join(
            f'    let value_{step}_{line} = load("part", {number}, {line}) + offset;\n' for line in range(60)
        )
        call = {
            "type": "tool_use",
            "id": f"t{step}",
            "name": "Read",
            "input": {"file_path": f"part{step}.rs"},
        }
        result = {"type": "tool_result", "tool_use_id": f"t{step}", "content": text}
        messages.append(json.dumps({"role": "assistant", "content": [call]}))
        messages.append(json.dumps({"role": "user", "content": [result]}))
        yield f'{{"model":"scripted","messages":[{",".join(messages)}]}}'.encode()


def post(connection: HTTPConnection, body: bytes) -> float:
    start = time.perf_counter()
    connection.request("POST", "/v1/messages", body)
    reply = connection.getresponse().read()
    seconds = time.perf_counter() - start
    require(reply == REPLY, f"the reply was {reply!r}")
    return seconds


@contextmanager
def proxy(site: Site, upstream: str) -> Iterator[tuple[HTTPConnection, int]]:
    """Gives a connection to it, and its process id."""
    argv = site.cofferdam("proxy", "--upstream", f"http://{upstream}").argv
    with subprocess.Popen(argv, env=site.env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            address = process.stdout.readline().decode() if process.stdout else ""
            with closing(HTTPConnection(address.strip().removeprefix("http://"))) as connection:
                yield connection, process.pid
        finally:
            process.terminate()


def time_row(bench: Bench, upstream: str) -> Comparison:
    peer, site, rounds = bench.shape_corpus.with_name("time_json"), bench.site(), bench.size(40, 3)
    if not peer.exists():
        raise Missing("run `cargo build --release --examples`")
    bodies, file = conversation(0, STEPS_IN_A_MEGABYTE + rounds + 1), site.folder / "request.json"
    with proxy(site, upstream) as (through, _), closing(HTTPConnection(upstream)) as direct:
        for _ in range(STEPS_IN_A_MEGABYTE):
            post(through, body := next(bodies))
        file.write_bytes(body)

        def added() -> float:
            body = next(bodies)
            return post(through, body) - post(direct, body)

        ours, theirs = interleave(rounds, added, lambda: float(Command([peer, file], site.env).run().stdout))
    work = f"added to the next request of a conversation of {len(body) / 1e6:.1f} MB"
    return Comparison(work, ours, "serde_json parses and writes it", theirs, within(3))


def memory_row(bench: Bench, upstream: str) -> Comparison:
    conversations, steps, resident = bench.size(250, 10), 40, []
    with proxy(bench.site(), upstream) as (connection, pid):
        for number in range(conversations):
            for body in conversation(number, steps):
                post(connection, body)
            resident.append(
                int(re.findall(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024
            )
    work, early = f"memory after {conversations * steps:,} requests", conversations // 5
    return compare_memory(work, resident[-1], f"after {early * steps:,}", resident[early - 1], within(1.2))


def measure(bench: Bench) -> None:
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        upstream = f"127.0.0.1:{server.server_port}"
        compare([time_row(bench, upstream), memory_row(bench, upstream)])
        server.shutdown()
