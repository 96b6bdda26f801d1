"""The input bill of whole recorded sessions, behind the proxy and behind its peers."""

import re
import shlex
import sys
from pathlib import Path

from harness.bench import ROOT, Bench
from harness.figures import table
from harness.outcome import Failed, Missing
from harness.process import Command

PEERS = {
    "drop each output after ten steps": "drop",
    "Headroom's proxy, `cache` mode (its default)": "cache",
    "Headroom's proxy, `token` mode": "token",
}
FIGURES = re.compile(r"bill saved (\S+), median (\S+), worst (\S+), facts in view (\d+)/(\d+)")


def row(bench: Bench, real: Path, name: str, proxy: Path) -> list[str]:
    offline = {"HF_HUB_OFFLINE": "1", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    env = {**bench.site().env, **offline, "TIKTOKEN_CACHE_DIR": str(bench.peers / "tiktoken")}
    printed = Command([sys.executable, real / "replay.py", proxy, real / "steps"], env).run().stdout
    if not (found := FIGURES.search(printed)):
        raise Failed(f"replay.py printed {printed}")
    in_view, needed = int(found[4]), int(found[5])
    return [name, *found.group(1, 2, 3), f"{in_view} of {needed} ({in_view / needed:.1%})"]


def stand_in(bench: Bench, peer: str) -> Path:
    python = bench.peers / "shapers/bin/python"
    if not python.exists():
        raise Missing("Headroom is not installed; run `bench/install-peers`")
    script = bench.scratch / f"proxy-{peer}"
    command = shlex.join([str(python), str(ROOT / "bench/peers/other_proxies.py"), peer])
    script.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    script.chmod(0o700)
    return script


def measure(bench: Bench) -> None:
    if (real := bench.real) is None:
        raise Missing("there is no public data; pass `--real DIR`")
    proxies = {"cofferdam": bench.binary} | {name: stand_in(bench, peer) for name, peer in PEERS.items()}
    header = ["", "Bill saved", "Median session", "Worst session", "Facts in view"]
    table(header, (row(bench, real, name, proxy) for name, proxy in proxies.items()))
