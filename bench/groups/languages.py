"""The same small tool in each language: its size, its install, and a cold and a warm call."""

import contextlib
import os
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path

from harness.bench import SMALL_TEXT, Bench, Call
from harness.figures import Comparison, compare, duration, interleave, megabytes, summary, table, within
from harness.mcp import Server
from harness.outcome import require
from harness.process import Command

LANGUAGES = ["rust", "python", "javascript", "go", "c"]
CALL: Call = ("count_words", {"path": "small.txt"})
ANSWER = f"has {len(SMALL_TEXT.split())} words"


@dataclass(frozen=True)
class Figures:
    size: int
    install: float
    cold: list[float]
    warm: list[float]
    peak: int


def build(bench: Bench, language: str) -> Path:
    """Builds what `plugin new` writes. The toolchains need the user's own environment."""
    site, name = bench.site(), f"words-{language}"
    env = {**site.env, **os.environ} | {key: site.env[key] for key in ("COFFERDAM_HOME", "COFFERDAM_CACHE")}
    component = site.folder / f"{name}.wasm"
    with contextlib.chdir(site.workspace):
        Command([bench.binary, "plugin", "new", name, f"--lang={language}"], env).run()
        Command([bench.binary, "plugin", "build", name, f"--output={component}"], env).run()
    return component


def time_calls(bench: Bench, component: Path) -> Figures:
    site = bench.site(empty_cache=True)
    install = site.cofferdam("plugin", "install", component, "--yes").seconds()
    call = site.cofferdam("call", CALL[0], "path=small.txt")
    require(ANSWER in call.run().stdout, f"{component.name} miscounted the words")
    (cold,) = interleave(bench.size(30, 2), call.seconds)
    with Server(site.cofferdam("mcp", f"--tools={CALL[0]}")) as server:
        (warm,) = interleave(bench.size(200, 5), lambda: server.seconds(CALL, ANSWER))
    return Figures(component.stat().st_size, install, cold, warm, call.peak())


def measure(bench: Bench) -> None:
    figures = {language: time_calls(bench, build(bench, language)) for language in LANGUAGES}
    rust = statistics.median(figures["rust"].warm)
    table(
        ["Language", "Component", "First install (n=1)", "Cold call", "Warm call", "Warm ÷ Rust's", "Peak"],
        (
            [language, megabytes(own.size), duration(own.install), summary(own.cold), summary(own.warm)]
            + [f"{statistics.median(own.warm) / rust:.3g}", megabytes(own.peak)]
            for language, own in figures.items()
        ),
    )
    print("\nA cold call is a whole `cofferdam call` after the install; a warm one is a round trip over MCP.")
    # The interpreter itself: `python3` on the PATH may be a version manager's slow wrapper.
    python = Command([sys.executable, "-c", "pass"], bench.site().env)
    (starts,) = interleave(bench.size(50, 3), python.seconds)
    warm, peaks = figures["python"].warm, (figures["python"].peak, python.peak())
    compare([Comparison("A warm Python call", warm, "`python3 -c pass`", starts, within(1), peaks)])
