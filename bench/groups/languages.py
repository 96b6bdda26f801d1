"""The same small tool in each language: its size, its install, and a cold and a warm call."""

import contextlib
import json
import os
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path

from harness.bench import SMALL_TEXT, Bench, Call, Site
from harness.figures import Comparison, compare, duration, interleave, megabytes, summary, table, within
from harness.mcp import Server
from harness.outcome import require
from harness.process import Command

LANGUAGES = ["rust", "python", "javascript", "go", "c", "zig", "cpp", "assemblyscript"]
PROGRAMS = {"zig", "cpp", "assemblyscript"}
ANSWER = f"has {len(SMALL_TEXT.split())} words"


@dataclass(frozen=True)
class Figures:
    size: int
    install: float
    cold: list[float]
    warm: list[float]
    peak: int


def author_env(site: Site) -> dict[str, str]:
    """The toolchains need the user's own environment."""
    return {**site.env, **os.environ} | {key: site.env[key] for key in ("COFFERDAM_HOME", "COFFERDAM_CACHE")}


def build(bench: Bench, language: str) -> Path:
    """Builds what `plugin new` writes."""
    site, name = bench.site(), f"words-{language}"
    env = author_env(site)
    component = site.folder / f"{name}.wasm"
    with contextlib.chdir(site.workspace):
        Command([bench.binary, "plugin", "new", name, f"--lang={language}"], env).run()
        Command([bench.binary, "plugin", "build", name, f"--output={component}"], env).run()
    return component


def time_calls(bench: Bench, language: str) -> Figures:
    component = build(bench, language)
    count: Call = ("count_words", {"path": "small.txt"})
    if language in PROGRAMS:
        count = (component.stem, {"args": ["small.txt"], "read": ["small.txt"]})
    site = bench.site(empty_cache=True)
    install = site.cofferdam("plugin", "install", component, "--yes").seconds()
    call = site.cofferdam("call", count[0], "--args", json.dumps(count[1]))
    require(ANSWER in call.run().stdout, f"{component.name} miscounted the words")
    (cold,) = interleave(bench.size(30, 2), call.seconds)
    with Server(site.cofferdam("mcp", f"--tools={count[0]}")) as server:
        (warm,) = interleave(bench.size(200, 5), lambda: server.seconds(count, ANSWER))
    return Figures(component.stat().st_size, install, cold, warm, call.peak())


def unchanged_test_row(bench: Bench) -> Comparison:
    site = bench.site()
    build, test = (
        Command([bench.binary, "plugin", *words, "words"], author_env(site))
        for words in (["build", "--force"], ["test"])
    )
    with contextlib.chdir(site.workspace):
        Command([bench.binary, "plugin", "new", "words", "--lang=python"], author_env(site)).run()
        builds = [build.seconds() for _ in range(bench.size(3, 1))]
        (tests,) = interleave(bench.size(20, 2), test.seconds)
    return Comparison("`plugin test` with nothing changed", tests, "a Python build", builds, within(0.05))


def measure(bench: Bench) -> None:
    figures = {language: time_calls(bench, language) for language in LANGUAGES}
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
    call = Comparison("A warm Python call", warm, "`python3 -c pass`", starts, within(1), peaks)
    compare([call, unchanged_test_row(bench)])
