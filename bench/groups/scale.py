"""Time and memory as one output grows, up to a stream with no end."""

import random
import shutil
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path

from harness.bench import Bench
from harness.figures import Comparison, compare, duration, megabytes, table, verdict, within
from harness.outcome import require

MB = 1_000_000
MEMORY_AIM = 200 * MB
LINE = "12:00:01 INFO worker 7 finished a job and took the next one from the queue"


def log_line(number: int, rng: random.Random) -> str:
    level = "ERROR" if number % 5000 == 4999 else "INFO"
    clock = f"{number // 3600 % 24:02}:{number // 60 % 60:02}:{number % 60:02}"
    return f"{clock} {level} GET /orders/{rng.randrange(10**6)} took {rng.randrange(900)} ms\n"


def record(number: int, rng: random.Random) -> str:
    return f'{{"id": {number}, "user": "u{rng.randrange(10**4)}", "cents": {rng.randrange(10**5)}}}'


KINDS: dict[str, Callable[[int, random.Random], str]] = {
    "log": log_line,
    "JSON Lines": lambda number, rng: record(number, rng) + "\n",
    "one line": lambda number, rng: record(number, rng) + ",",
}


def generate(file: Path, piece: Callable[[int, random.Random], str], size: int) -> None:
    rng, number = random.Random(1), 0
    with file.open("w") as out:
        while size > 0:
            size -= out.write(piece(number, rng))
            number += 1


def compress(bench: Bench, file: Path) -> tuple[float, int]:
    """Uses a new home, as one that holds the text already would not store it again."""
    site = bench.site()
    site.cofferdam("exec", "--", "true").run()
    command = site.cofferdam("compress", file)
    done, peak = command.run_with_peak()
    require(0 < len(done.stdout) < file.stat().st_size, f"{file.name} was not shortened")
    shutil.rmtree(site.folder)
    return done.seconds, peak


def growth(bench: Bench) -> Iterator[Comparison]:
    sizes = [MB // 10, MB] if bench.quick else [MB, 10 * MB, 100 * MB]
    file = bench.scratch / "output"
    for kind, piece in KINDS.items():
        steps = []
        for size in sizes:
            generate(file, piece, size)
            if size <= MB:
                compress(bench, file)  # Compiles the transformers.
            runs = [compress(bench, file) for _ in range(bench.size(3, 1))]
            steps.append((megabytes(size), [seconds for seconds, _ in runs], max(peak for _, peak in runs)))
        for (smaller, before, low), (larger, after, high) in pairwise(steps):
            yield Comparison(f"`compress`, {kind}, {larger}", after, smaller, before, within(12), (high, low))


def streams(bench: Bench) -> Iterator[list[str]]:
    size, seconds = bench.size(1000 * MB, 5 * MB), bench.size(10, 1)
    flood = f"yes '{LINE}'"
    for name, args, status in [
        (f"`exec`, {megabytes(size)}", ["exec", "--", "sh", "-c", f"{flood} | head -c {size}"], 0),
        (
            f"`shell`, endless for {seconds} s",
            ["call", "shell", f"command={flood}", f"timeout_s={seconds}"],
            1,
        ),
    ]:
        site = bench.site()
        site.cofferdam("call", "shell", "command=true").run()
        done, peak = site.cofferdam(*args, status=status).run_with_peak()
        require(LINE in done.stdout, f"{name} did not show its output: {done.stdout[:500]}")
        stored = sum(file.stat().st_size for file in site.home.rglob("*") if file.is_file())
        shutil.rmtree(site.folder)
        yield [name, duration(done.seconds), megabytes(stored), megabytes(peak), verdict(peak < MEMORY_AIM)]


def measure(bench: Bench) -> None:
    compare(growth(bench))
    table(["Stream (n=1)", "Time", "Stored", "Peak memory", "Under 200 MB"], streams(bench))
