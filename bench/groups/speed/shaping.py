"""Shaping, beside Headroom, RTK and a bare shell.

cofferdam stores a text only once and Headroom caches by content. So that neither can reuse its
work, each round adds one more line break to every output, on both sides.
"""

import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from harness import cases, peers
from harness.bench import Bench
from harness.cases import Case
from harness.figures import Aim, Comparison, interleave, within
from harness.outcome import Missing
from harness.process import Command, program


def round_totals(results: list[Any]) -> list[float]:
    return [sum(times) for times in zip(*(result["seconds"] for result in results), strict=True)]


def in_process(bench: Bench) -> Iterator[Comparison]:
    """Warm shaping against Headroom."""
    corpus, site, rounds = cases.load_corpus(bench), bench.site(), bench.size(9, 1)
    example = bench.shape_corpus
    if not example.exists():
        raise Missing(f"{example} is not built; run `cargo build --release --example shape_corpus`")
    shape = Command([example, str(bench.corpus), str(rounds)], site.env)
    headroom = peers.headroom(bench, corpus, rounds)
    shape.run()  # Compiles the transformers, which would count in the peak.
    (ours, our_peak), (theirs, their_peak) = shape.run_with_peak(), headroom.run_with_peak()
    yield Comparison(
        f"Shaping all {len(corpus)} cases, warm and in process",
        round_totals(ours.json()),
        "Headroom",
        round_totals(theirs.json()),
        within(1 / 10),
        (our_peak, their_peak),
    )


def whole_process(bench: Bench) -> Iterator[Comparison]:
    """`compress` against RTK."""
    corpus, site, file = cases.load_corpus(bench), bench.site(), bench.scratch / "output"

    def passes(command: Callable[[Case, Path], Command]) -> Iterator[Iterator[Command]]:
        def commands(extra: int) -> Iterator[Command]:
            for case in corpus:
                file.write_bytes(case.file.read_bytes() + b"\n" * extra)
                yield command(case, file)

        return map(commands, itertools.count())

    compress = passes(lambda case, file: case.compress(site, file))
    rtk = passes(lambda _, file: peers.rtk(bench, file))
    word = bench.scratch / "word"
    word.write_text("done\n")
    idle = site.cofferdam("compress", str(word))
    ours, theirs, floor = interleave(
        bench.size(15, 1),
        lambda: sum(command.seconds() for command in next(compress)),
        lambda: sum(command.seconds() for command in next(rtk)),
        lambda: sum(idle.seconds() for _ in corpus),
    )
    peaks = [max(command.peak() for command in next(side)) for side in (compress, rtk)]
    work = f"`compress` over all {len(corpus)} cases, a process each"
    yield Comparison(work, ours, "`rtk pipe`", theirs, within(1), peaks)
    work = f"`compress` of one word, which starts no engine and stores no original, {len(corpus)} times"
    yield Comparison(work, floor, "`rtk pipe` over the cases", theirs)


def exec_true(bench: Bench) -> Iterator[Comparison]:
    """`exec` against a shell."""
    site = bench.site()
    wrapped, bare = site.cofferdam("exec", "--", "true"), Command([program("sh"), "-c", "true"], site.env)
    ours, theirs = interleave(bench.size(300, 5), wrapped.seconds, bare.seconds)
    aim = Aim("under 10 ms more", lambda ours, peer: ours - peer < 0.010)
    yield Comparison("`exec -- true`", ours, "`sh -c true`", theirs, aim, (wrapped.peak(), bare.peak()))
