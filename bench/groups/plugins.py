"""What many installed plugins cost the commands that do not use them."""

from collections.abc import Iterator

from harness.bench import PROBE, Bench
from harness.figures import Comparison, compare, interleave, within
from harness.outcome import require


def distinct_component(number: int) -> bytes:
    """The probe with a custom section of its own, so that no two plugins share a digest or a cache entry."""
    name = b"copy"
    section = bytes([len(name)]) + name + str(number).encode()
    return PROBE.read_bytes() + bytes([0, len(section)]) + section


def rows(bench: Bench) -> Iterator[Comparison]:
    count, full, bare = bench.size(100, 2), bench.site(), bench.site(empty_cache=True)
    file = bench.scratch / "plugin.wasm"
    for number in range(count):
        file.write_bytes(distinct_component(number))
        full.cofferdam("plugin", "install", file, f"--name=copy{number}", "--yes", "--allow=read:.").run()
    with_them, without = (len(site.cofferdam("tools", "--json").run().json()) for site in (full, bare))
    require(with_them - without == count, f"{count} plugins added {with_them - without} tools")
    for name, args in [("call read", ["call", "read", "path=small.txt"]), ("tools", ["tools"])]:
        commands = [site.cofferdam(*args) for site in (full, bare)]
        many, none = interleave(bench.size(200, 5), *(command.seconds for command in commands))
        peaks = [command.peak() for command in commands]
        yield Comparison(f"`{name}` with {count} plugins", many, "with none", none, within(1.5), peaks)


def measure(bench: Bench) -> None:
    compare(rows(bench))
