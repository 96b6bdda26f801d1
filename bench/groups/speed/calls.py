"""Reads and searches, beside `cat`, ripgrep and the filesystem MCP server."""

import random
from collections.abc import Iterator
from pathlib import Path

from harness import peers
from harness.bench import READ, SMALL_TEXT, Bench
from harness.figures import Aim, Comparison, compare_memory, interleave, within
from harness.mcp import Server
from harness.outcome import require
from harness.process import Command, program

LAST_LINE = SMALL_TEXT.splitlines()[-1]


def warm_read(bench: Bench) -> Iterator[Comparison]:
    """Warm reads against `cat`."""
    count = bench.size(2000, 100)
    serial, parallel = bench.site("parallel = 1"), bench.site()
    one_by_one, together = serial.batch([READ] * count), parallel.batch([READ] * count)
    cat = Command([program("cat"), serial.workspace / "small.txt"], {})
    alone, batched, spawned = interleave(
        bench.size(5, 2),
        one_by_one.seconds,
        together.seconds,
        lambda: sum(cat.seconds() for _ in range(count)),
    )
    yield Comparison(
        f"A warm `read` with its record: the mean of {count:,}, one at a time",
        [seconds / count for seconds in alone],
        "spawning `cat`",
        [seconds / count for seconds in spawned],
        within(1 / 7),
        (one_by_one.peak(), cat.peak()),
    )
    work, peaks = f"{count:,} reads in one `batch`, whole process", (together.peak(), cat.peak())
    yield Comparison(work, batched, f"{count:,} spawns of `cat`", spawned, within(1 / 3), peaks)


def over_mcp(bench: Bench) -> Iterator[Comparison]:
    """Reads over MCP."""
    site, count, name = bench.site(), bench.size(2000, 50), "the filesystem MCP server"
    site.read().run()
    their_read = ("read_text_file", {"path": str(site.workspace / "small.txt")})
    with (
        Server(peers.filesystem_server(bench, site)) as theirs,
        Server(site.cofferdam("mcp", "--tools=read")) as ours,
    ):
        sides = (lambda: ours.seconds(READ, LAST_LINE), lambda: theirs.seconds(their_read, LAST_LINE))
        interleave(count // 4, *sides)  # Lets Node's compiler warm up.
        our_times, their_times = interleave(count, *sides)
        yield Comparison("A warm `read` over MCP", our_times, name, their_times, within(1 / 2))
        yield compare_memory("Peak memory of that server", ours.peak(), name, theirs.peak(), within(1 / 4))
        pings, their_times = interleave(count, ours.ping, sides[1])
        yield Comparison("A `ping` over MCP, which runs no tool", pings, "that server's read", their_times)


def whole_process(bench: Bench) -> Iterator[Comparison]:
    """`call read` against ripgrep."""
    site = bench.site()
    read, rg = site.read(), Command([program("rg"), "-n", "line", site.workspace / "small.txt"], site.env)
    ours, theirs = interleave(bench.size(300, 5), read.seconds, rg.seconds)
    peaks = (read.peak(), rg.peak())
    yield Comparison("`call read`, whole process", ours, "`rg` on that file", theirs, within(2), peaks)


def first_command(bench: Bench) -> Iterator[Comparison]:
    """The first command."""
    runs = [bench.site(empty_cache=True).read().run_with_peak() for _ in range(bench.size(5, 1))]
    told = all("compiling" in done.stderr for done, _ in runs)
    aim = Aim("under 1 s, with a progress line", lambda ours, _: ours < 1 and told)
    times, peak = [done.seconds for done, _ in runs], max(peak for _, peak in runs)
    yield Comparison("`call read` with an empty home and cache", times, "", [], aim, [peak])


def write_sources(folder: Path, count: int) -> None:
    """Files of about 4 KB. Twenty hold the line to find, so that no search can stop early."""
    rng = random.Random(1)
    words = "order total price customer invoice retry limit parse render queue cache entry".split()
    lines = [
        f"    let {'_'.join(rng.sample(words, 2))} = {'_'.join(rng.sample(words, 2))}({number});\n"
        for number in range(5000)
    ]
    for number in range(count):
        chosen = rng.choices(lines, k=100)
        if number % (count // 20) == 0:
            chosen[50] = f"    let overdue_balance = settle_{number}_days(total);\n"
        file = folder / f"part{number // 100}" / f"file{number}.rs"
        file.parent.mkdir(exist_ok=True)
        file.write_text("".join(chosen))


def search(bench: Bench) -> Iterator[Comparison]:
    """`search` against ripgrep."""
    site, count, ripgrep = bench.site(), bench.size(10_000, 200), program("rg")
    write_sources(site.workspace, count)
    for kind, pattern in [("a literal", "overdue_balance"), ("a regex", r"[a-z]+_\d+_[a-z]+\(")]:
        call = site.cofferdam("call", "search", f"pattern={pattern}")
        rg = Command([ripgrep, "-j1", "-n", pattern, site.workspace], site.env)
        hits = [command.run().stdout.count("settle_") for command in (call, rg)]
        require(hits == [20, 20], f"of 20 hits for {kind}, `search` and `rg` showed {hits}")
        ours, theirs = interleave(bench.size(15, 2), call.seconds, rg.seconds)
        work = f"`call search` for {kind} in {count:,} files, whole process"
        yield Comparison(work, ours, "`rg -j1`", theirs, within(1.5), (call.peak(), rg.peak()))
