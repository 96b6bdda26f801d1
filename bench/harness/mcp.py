"""A minimal MCP client, so that a round trip is nearly all the server's time."""

import json
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from harness.bench import Call
from harness.outcome import Failed
from harness.process import Command


class Server:
    """A server on stdio, alive for a `with` block."""

    def __init__(self, command: Command) -> None:
        self._name = Path(command.argv[0]).name
        self._process = subprocess.Popen(
            command.argv,
            env=command.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout
        self._id = 0

    def __enter__(self) -> Self:
        client = {"name": "bench", "version": "1"}
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
        try:
            self._request("initialize", hello)
        except BaseException:
            self.__exit__()
            raise
        self._requests.write(b'{"jsonrpc": "2.0", "method": "notifications/initialized"}\n')
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.communicate()

    def seconds(self, call: Call, expected: str) -> float:
        """One round trip, whose result must hold `expected`."""
        result, seconds = self._request("tools/call", {"name": call[0], "arguments": call[1]})
        if result.get("isError") or expected not in result["content"][0]["text"]:
            raise Failed(f"{self._name} answered `{call[0]}` with {result}")
        return seconds

    def ping(self) -> float:
        """One round trip that asks for no work."""
        return self._request("ping", {})[1]

    def peak(self) -> int:
        """The most resident bytes so far."""
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024

    def _request(self, method: str, params: Mapping[str, object]) -> tuple[Any, float]:
        self._id += 1
        request = json.dumps({"jsonrpc": "2.0", "id": self._id, "method": method, "params": params})
        line = f"{request}\n".encode()
        start = time.perf_counter()
        self._requests.write(line)
        self._requests.flush()
        while line := self._replies.readline():
            seconds = time.perf_counter() - start
            reply = json.loads(line)
            if "error" in reply:
                raise Failed(f"{self._name} refused `{method}`: {reply['error']}")
            if "result" in reply:
                return reply["result"], seconds
        raise Failed(f"{self._name} ended before it answered `{method}`")
