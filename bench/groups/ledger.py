"""The cost of reporting on a long history of calls."""

from collections.abc import Iterator

from harness.bench import READ, Bench
from harness.figures import Comparison, compare, interleave, within
from harness.outcome import require


def stats_cost(bench: Bench) -> Iterator[Comparison]:
    many = bench.size(100_000, 1000)
    few = many // 10
    commands, firsts = [], []
    for count in (many, few):
        site = bench.site()
        site.batch([READ] * count).run()
        commands.append(site.cofferdam("compression", "stats", "--json"))
        firsts.append(commands[-1].run_with_peak())
        counted = firsts[-1][0].json()["outputs"]
        require(counted == count, f"`compression stats` counted {counted} outputs of {count}")
    work, against = f"`compression stats` over {many:,} calls", f"over {few:,}"
    (large, high), (small, low) = firsts
    first = f"{work}: the first, which counts their tokens"
    yield Comparison(first, [large.seconds], against, [small.seconds], within(10), (high, low))
    after, before = interleave(bench.size(9, 2), *(command.seconds for command in commands))
    peaks = [command.peak() for command in commands]
    yield Comparison(f"{work}: later ones", after, against, before, within(10), peaks)


def measure(bench: Bench) -> None:
    compare(stats_cost(bench))
