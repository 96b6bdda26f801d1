"""Starts what `bench/install-peers` installed: offline, with telemetry off and a home of its own."""

import hashlib
import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

from harness.bench import ROOT, Bench, Site
from harness.cases import Case
from harness.outcome import Missing
from harness.process import Command, program

QUIET = {
    "DO_NOT_TRACK": "1",
    "HEADROOM_BEACON": "off",
    "HEADROOM_OFFLINE": "1",
    "HEADROOM_TELEMETRY": "off",
    "HEADROOM_UPDATE_CHECK": "off",
    "HF_HUB_OFFLINE": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "RTK_TELEMETRY_DISABLED": "1",
}

# Where tiktoken looks for o200k, and the SHA-256 that it expects.
VOCABULARY = "tiktoken/fb374d419588a4632f3f557e76b4b70aebbca790"
VOCABULARY_HASH = "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d"


def installed(bench: Bench, path: str) -> Path:
    if not (bench.peers / path).exists():
        raise Missing(f"a peer is not installed; run `bench/install-peers {bench.peers}`")
    return bench.peers / path


def environment(bench: Bench) -> dict[str, str]:
    home = bench.scratch / "peer-home"
    home.mkdir(exist_ok=True)
    return {**QUIET, "HOME": str(home), "TIKTOKEN_CACHE_DIR": str(installed(bench, "tiktoken"))}


def script(bench: Bench, name: str, inputs: Sequence[object], *args: str) -> Command:
    """A script of bench/peers, given its inputs as JSON on stdin."""
    # tiktoken has no offline switch: it downloads a vocabulary that is missing or damaged.
    if hashlib.sha256(installed(bench, VOCABULARY).read_bytes()).hexdigest() != VOCABULARY_HASH:
        raise Missing(f"the o200k vocabulary is damaged; run `bench/install-peers {bench.peers}`")
    argv: list[str | Path] = [installed(bench, "shapers/bin/python"), ROOT / "bench/peers" / name, *args]
    with tempfile.NamedTemporaryFile("w", dir=bench.scratch, delete=False) as file:
        json.dump(inputs, file)
    return Command(argv, environment(bench), stdin=Path(file.name))


def count_tokens(bench: Bench, texts: Sequence[str]) -> dict[str, int]:
    """The o200k tokens of each text."""
    distinct = list(set(texts))
    return dict(zip(distinct, script(bench, "count_tokens.py", distinct).run().json(), strict=True))


def headroom(bench: Bench, corpus: Sequence[Case], rounds: int) -> Command:
    return script(bench, "time_headroom.py", [(case.command, case.text()) for case in corpus], str(rounds))


def rtk(bench: Bench, file: Path, filter_name: str | None = None) -> Command:
    """Without a filter, RTK detects the format from the text."""
    options = ["--filter", filter_name] if filter_name else []
    return Command([installed(bench, "shapers/bin/rtk"), "pipe", *options], environment(bench), stdin=file)


def filesystem_server(bench: Bench, site: Site) -> Command:
    server = installed(bench, "mcp/node/node_modules/.bin/mcp-server-filesystem")
    return Command([program("node"), server, site.workspace], site.env)
