"""Stands in for `cofferdam proxy --upstream URL` with a peer: prints its address, and serves.

usage: other_proxies.py drop|cache|token proxy --upstream URL

`drop` replaces each output after ten steps. `cache` and `token` are the modes of Headroom's proxy.
"""

import json
import os
import socket
import sys
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

KEPT_STEPS = 10
PEER, UPSTREAM = sys.argv[1], sys.argv[-1]


class Dropper(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        blocks = [
            block
            for message in request["messages"]
            if isinstance(message["content"], list)
            for block in message["content"]
        ]
        for result in [block for block in blocks if block["type"] == "tool_result"][:-KEPT_STEPS]:
            result["content"] = "[dropped]"
        with urllib.request.urlopen(UPSTREAM + self.path, json.dumps(request).encode()) as reply:
            body = reply.read()
        self.send_response(200)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


def announce_when_up(port: int) -> None:
    for _ in range(1200):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                print(f"http://127.0.0.1:{port}", flush=True)
                return
        time.sleep(0.1)
    print("Headroom did not start", flush=True)


def main() -> None:
    server = HTTPServer(("127.0.0.1", 0), Dropper)
    port = server.server_port
    if PEER == "drop":
        announce_when_up(port)
        server.serve_forever()
    server.server_close()
    if os.fork() == 0:
        announce_when_up(port)
        return
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    program = Path(sys.executable).with_name("headroom")
    options = ["--no-telemetry", "--no-subscription-tracking", "--no-rate-limit", "--no-cache", "--stateless"]
    address = ["--port", str(port), "--anthropic-api-url", UPSTREAM]
    os.execv(program, [str(program), "proxy", "--mode", PEER, *address, *options])


if __name__ == "__main__":
    main()
