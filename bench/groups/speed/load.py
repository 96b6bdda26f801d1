"""The host under more load, beside itself under less."""

import statistics
from collections.abc import Callable, Iterator

from harness import model
from harness.bench import READ, SMALL_TEXT, Bench, Call
from harness.figures import Aim, Comparison, compare_memory, interleave, within
from harness.mcp import Server
from harness.outcome import require
from harness.process import Command, program


def span(batch: Command) -> Callable[[], float]:
    """From the batch's submission to its last result. Process start would flatter the ratios."""
    return lambda: float(max(result["end_ms"] for result in batch.run().json_lines())) / 1000


def two_cores(bench: Bench) -> Iterator[Comparison]:
    """Two CPU-bound calls."""
    burn: Call = ("probe", {"steps": [["burn", str(bench.size(200_000_000, 5_000_000))]]})
    sites = [bench.site(), bench.site("parallel = 1")]
    for site in sites:
        site.install_probe()
    batches = [site.batch([burn, burn]) for site in sites]
    together, apart = interleave(bench.size(5, 1), *map(span, batches))
    peaks = [batch.peak() for batch in batches]
    yield Comparison("Two CPU-bound calls", together, "one after the other", apart, within(1 / 1.8), peaks)
    spin = f"awk 'BEGIN {{ for (i = 0; i < {bench.size(15_000_000, 200_000)}; i++); }}'"
    lines = (f"{spin} & {spin}; wait", f"{spin}; {spin}")
    together, apart = interleave(
        bench.size(5, 1), *(Command([program("sh"), "-c", line], sites[0].env).seconds for line in lines)
    )
    yield Comparison("The machine's own limit: two `awk` loops", together, "one after the other", apart)


def scheduling(bench: Bench) -> Iterator[Comparison]:
    """Scheduling."""
    site, count = bench.site(), bench.size(1000, 20)
    site.install_probe()
    # The probe only claims the write. That is enough to hold back every read after it.
    write: Call = ("probe", {"claims": ["write:small.txt"]})
    for kind, ten in [("independent", [READ] * 10), ("every tenth in conflict", [READ] * 9 + [write])]:
        batches = [site.batch(ten * count), site.batch(ten * (count // 10))]
        many, few = interleave(bench.size(3, 1), *map(span, batches))
        work, peaks = f"Scheduling {count * 10:,} calls, {kind}", [batch.peak() for batch in batches]
        yield Comparison(work, many, f"{count:,} calls", few, within(12), peaks)


def long_session(bench: Bench) -> Iterator[Comparison]:
    """A long session."""
    site, late, reach = bench.site(), bench.size(500, 50), bench.size(10, 2)
    early, steps = late // 10, late + reach
    for step in range(steps):
        (site.workspace / f"{step}.txt").write_text(f"file {step}\n{SMALL_TEXT}")
    site.read().run()
    requests, peak = model.session(site, steps, lambda step: ("read", {"path": f"{step}.txt"}))
    require(f"file {steps - 1}\\n".encode() in requests[-1].body, "the last read did not reach the model")
    after, before = (requests[step - reach : step + reach + 1] for step in (late, early))
    sizes = [statistics.median(len(request.body) for request in near) for near in (after, before)]
    aim = within(sizes[0] / sizes[1])
    yield Comparison(
        f"From a reply to the next request, around step {late}",
        [request.seconds for request in after],
        f"around step {early}",
        [request.seconds for request in before],
        Aim(f"{aim.words}, that of the requests' sizes", aim.holds),
        [peak],
    )


def many_calls(bench: Bench) -> Iterator[Comparison]:
    """Memory over many calls."""
    site, few, many = bench.site(), bench.size(1000, 20), bench.size(100_000, 200)
    site.read().run()  # Compiling in the server would raise the first peak.
    peaks = []
    with Server(site.cofferdam("mcp", "--tools=read")) as server:
        for count in (few, many - few):
            for _ in range(count):
                server.seconds(READ, "small file")
            peaks.append(server.peak())
    work = f"Peak memory after {many:,} calls over MCP"
    yield compare_memory(work, peaks[1], f"after {few:,}", peaks[0], within(1.1))
