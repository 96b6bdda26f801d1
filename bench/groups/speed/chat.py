"""How soon the chat takes a prompt, beside opencode."""

import fcntl
import json
import os
import re
import select
import signal
import struct
import subprocess
import termios
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from harness import peers
from harness.bench import Bench
from harness.figures import Comparison, interleave, megabytes, within
from harness.outcome import Failed

# Neither program is sent a prompt, so nothing needs to listen there.
ADDRESS = "http://127.0.0.1:9/v1"
TIMEOUT_SECONDS = 120
# What a terminal answers. A program that got no answer would wait for one.
ANSWERS = {
    rb"\x1b\[6n": b"\x1b[1;1R",
    rb"\x1b\[0?c": b"\x1b[?62c",
    rb"\x1b\](1\d|4;\d+);\?": b"\x1b]\\1;rgb:0000/0000/0000\x07",
}


def resident_bytes(pid: int) -> int:
    """Of a process and its descendants."""
    folder = Path(f"/proc/{pid}")
    try:
        own = int((folder / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        children = [child for file in folder.glob("task/*/children") for child in file.read_text().split()]
    except (FileNotFoundError, ProcessLookupError):
        return 0
    return own + sum(resident_bytes(int(child)) for child in children)


def wait_for(terminal: int, prompt: bytes) -> None:
    seen = b""
    while prompt not in seen:
        try:
            is_ready = bool(select.select([terminal], [], [], TIMEOUT_SECONDS)[0])
            new = os.read(terminal, 1 << 16) if is_ready else b""
        except OSError:
            new = b""
        if not new:
            raise Failed(f"no prompt appeared after {seen[-500:]!r}")
        for question, answer in ANSWERS.items():
            for asked in re.finditer(question, new):
                os.write(terminal, asked.expand(answer))
        seen += new


def start(
    argv: Sequence[str | Path], env: Mapping[str, str], folder: Path, prompt: bytes, memory: list[float]
) -> float:
    """The time until `prompt` is drawn on a pseudo-terminal. The memory then is added to the list."""
    terminal, inside = os.openpty()
    fcntl.ioctl(inside, termios.TIOCSWINSZ, struct.pack("4H", 40, 100, 0, 0))
    began = time.perf_counter()
    process = subprocess.Popen(
        ["setsid", "--ctty", *argv],
        env={**env, "TERM": "xterm-256color"},
        cwd=folder,
        stdin=inside,
        stdout=inside,
        stderr=inside,
    )
    os.close(inside)
    try:
        wait_for(terminal, prompt)
        seconds = time.perf_counter() - began
        memory.append(resident_bytes(process.pid))
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        os.close(terminal)
    return seconds


def ready(bench: Bench) -> Iterator[Comparison]:
    """The chat's start against opencode's."""
    site = bench.site(f"model = 'compatible/m'\nbase_url = '{ADDRESS}'")
    provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": ADDRESS}, "models": {"m": {}}}
    their_env = {
        **site.env,
        "OPENCODE_CONFIG_CONTENT": json.dumps({"model": "local/m", "provider": {"local": provider}}),
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "npm_config_offline": "true",
    }
    opencode = peers.installed(bench, "agents/node_modules/.bin/opencode")
    our_memory: list[float] = []
    their_memory: list[float] = []
    ours, theirs = interleave(
        bench.size(9, 1),
        # The status line is drawn last, under the prompt.
        partial(start, [bench.binary], site.env, site.workspace, "· compatible/m".encode(), our_memory),
        partial(start, [opencode], their_env, site.workspace, b"Ask anything", their_memory),
    )
    yield Comparison("The chat, until its prompt is drawn", ours, "opencode", theirs, within(1 / 10))
    yield Comparison(
        "Its memory then", our_memory[1:], "opencode", their_memory[1:], within(1 / 5), unit=megabytes
    )
