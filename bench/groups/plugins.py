"""What many installed plugins cost the commands that do not use them, and `plugin try` on many outputs."""

from collections.abc import Iterator
from pathlib import Path

from harness.bench import PROBE, ROGUE, Bench
from harness.figures import Comparison, compare, duration, interleave, within
from harness.outcome import require


def distinct_component(guest: Path, number: int) -> bytes:
    """The guest with a custom section of its own, so that no two plugins share a digest or a cache entry."""
    name = b"copy"
    section = bytes([len(name)]) + name + str(number).encode()
    return guest.read_bytes() + bytes([0, len(section)]) + section


def tool_rows(bench: Bench) -> Iterator[Comparison]:
    count, full, bare = bench.size(100, 2), bench.site(), bench.site(empty_cache=True)
    file = bench.scratch / "plugin.wasm"
    for number in range(count):
        file.write_bytes(distinct_component(PROBE, number))
        full.cofferdam("plugin", "install", file, f"--name=copy{number}", "--yes", "--allow=read:.").run()
    with_them, without = (len(site.cofferdam("tools", "--json").run().json()) for site in (full, bare))
    require(with_them - without == count, f"{count} plugins added {with_them - without} tools")
    for name, args in [("call read", ["call", "read", "path=small.txt"]), ("tools", ["tools"])]:
        commands = [site.cofferdam(*args) for site in (full, bare)]
        many, none = interleave(bench.size(200, 5), *(command.seconds for command in commands))
        peaks = [command.peak() for command in commands]
        yield Comparison(f"`{name}` with {count} plugins", many, "with none", none, within(1.5), peaks)


def worker_log(seed: int) -> str:
    return "".join(
        f"12:00:{n % 60:02} INFO worker {seed} finished job {n} in {n % 97} ms\n" for n in range(300)
    )


def transformer_row(bench: Bench) -> Comparison:
    count, full, bare = bench.size(50, 2), bench.site(), bench.site()
    file, log = bench.scratch / "plugin.wasm", bench.scratch / "worker.log"
    log.write_text(worker_log(0))
    for number in range(count):
        file.write_bytes(distinct_component(ROGUE, number))
        full.cofferdam(
            "plugin", "install", file, f"--name=copy{number}", f"--allow=shape:other{number}"
        ).run()
    scopes = [plugin["shapes"] for plugin in full.cofferdam("plugin", "list", "--json").run().json()]
    require(scopes[-count:] == [[f"other{n}"] for n in range(count)], f"the installed scopes are {scopes}")
    commands = [site.cofferdam("compress", log, "--command=./worker") for site in (full, bare)]
    require(commands[0].run().stdout == commands[1].run().stdout, "the transformers changed the result")
    many, none = interleave(bench.size(300, 5), *(command.seconds for command in commands))
    work = f"`compress` with {count} transformers for other commands"
    return Comparison(work, many, "with none", none, within(1.1), [command.peak() for command in commands])


def try_many(bench: Bench) -> None:
    count, site = bench.size(1000, 100), bench.site("plugins.rogue.settings.mode = 'head'")
    log = bench.scratch / "worker.log"
    for number in range(count):
        log.write_text(worker_log(number))
        site.cofferdam("compress", log, "--command=./worker").run()
    done = site.cofferdam("plugin", "try", ROGUE, "--json").run()
    wins, steps = done.json()["transformer"]["wins"], done.stderr.count(f" of {count} outputs")
    require(
        wins == count and steps > 0, f"{wins} of {count} outputs were won, with {steps} lines of progress"
    )
    print(f"\n`plugin try` over {count} outputs: {duration(done.seconds)}, with {steps} lines of progress.")


def measure(bench: Bench) -> None:
    compare([*tool_rows(bench), transformer_row(bench)])
    try_many(bench)
