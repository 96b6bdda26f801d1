"""Import rate, and query time beside a bare FTS5 query on the same file."""

import contextlib
import itertools
import json
import random
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path

from harness.bench import Bench, Site
from harness.figures import Comparison, compare, duration, interleave, megabytes, table, within
from harness.mcp import Server
from harness.outcome import require

HITS = 5
TURNS_IN_A_SESSION = 20
BARE = f"""SELECT rowid, snippet(recall, 0, '[', ']', '…', 24) FROM recall
    WHERE recall MATCH ? ORDER BY rank LIMIT {HITS}"""

SYLLABLES = [consonant + vowel for consonant in "bdgkmnprtvz" for vowel in "aou"]
# In order of frequency, which falls with the rank as in real text.
WORDS = ["".join(parts) for parts in itertools.product(SYLLABLES, repeat=3)][:20_000]
QUERIES = {"a rare word": [800], "three middling words": [100, 200, 300], "a common word": [5]}


def write_history(file: Path, turns: int) -> None:
    rng = random.Random(1)
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
    year = 365 * 86_400
    start = time.time() - year
    with file.open("w") as out:
        for turn in range(turns):
            place = {
                "session": f"chat {turn // TURNS_IN_A_SESSION}",
                "time": int(start + year * turn / turns),
            }
            for role, length in [("user", 15), ("assistant", 45)]:
                content = " ".join(rng.choices(WORDS, cum_weights=weights, k=length))
                out.write(json.dumps({**place, "role": role, "content": content}) + "\n")


def query(site: Site, label: str, words: list[str], rounds: int) -> Iterator[Comparison]:
    text, expression = " ".join(words), " OR ".join(f'"{word}"' for word in words)
    command = site.cofferdam("recall", text, "--json")
    require(len(command.run().json()) == HITS, f"`recall {text}` did not give {HITS} hits")
    with (
        contextlib.closing(sqlite3.connect(f"{(site.home / 'store.db').as_uri()}?mode=ro", uri=True)) as db,
        Server(site.cofferdam("mcp", "--tools=recall")) as server,
    ):

        def bare() -> float:
            start = time.perf_counter()
            rows = db.execute(BARE, [expression]).fetchall()
            seconds = time.perf_counter() - start
            require(len(rows) == HITS, f"the bare query for `{text}` gave {len(rows)} hits")
            return seconds

        def tool() -> float:
            return server.seconds(("recall", {"query": text}), "chat ")

        warm, whole, theirs = interleave(rounds, tool, command.seconds, bare)
        name = "a warm bare query"
        yield Comparison(f"{label}: the warm tool, over MCP", warm, name, theirs, within(2), [server.peak()])
        yield Comparison(f"{label}: `recall`, whole process", whole, name, theirs, None, [command.peak()])


def measure(bench: Bench) -> None:
    imports: list[list[str]] = []
    queries: list[Comparison] = []
    for turns in [2000] if bench.quick else [10_000, 100_000]:
        site, file = bench.site(), bench.scratch / "history.jsonl"
        write_history(file, turns)
        done, peak = site.cofferdam("sessions", "import", file).run_with_peak()
        size, rate = megabytes(file.stat().st_size), f"{turns / done.seconds:,.0f}"
        imports.append([f"{turns:,}", size, duration(done.seconds), rate, megabytes(peak)])
        site.cofferdam("call", "recall", "query=compile").run()
        for name, ranks in QUERIES.items():
            words = [WORDS[rank] for rank in ranks]
            queries += query(site, f"{turns:,} turns, {name}", words, bench.size(30, 3))
    table(["Turns imported (n=1)", "File", "Time", "Turns a second", "Peak memory"], imports)
    compare(queries)
    print(
        f"\nThe bare query takes the best {HITS} with snippets, in Python's SQLite {sqlite3.sqlite_version}."
    )
