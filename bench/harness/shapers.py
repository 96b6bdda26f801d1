"""Runs cofferdam and each peer over the same cases, and collects the text that a model would get."""

from collections.abc import Sequence

from harness import peers, rtk_filters
from harness.bench import Bench
from harness.cases import Case
from harness.process import Command, program

OURS = "cofferdam"


def shape_all(bench: Bench, cases: Sequence[Case]) -> dict[str, list[str]]:
    """Maps each shaper's name to its text for each case. Verbatim and empty outputs stay unchanged."""
    originals = [case.text() for case in cases]
    positions = [index for index, case in enumerate(cases) if originals[index] and not case.verbatim]
    shown = {}
    for name, texts in run_shapers(bench, [cases[index] for index in positions]).items():
        shaped = dict(zip(positions, texts, strict=True))
        shown[name] = [shaped.get(index, original) for index, original in enumerate(originals)]
    return shown


def run_shapers(bench: Bench, cases: Sequence[Case]) -> dict[str, list[str]]:
    site, tail = bench.site(), program("tail")
    headroom = peers.headroom(bench, cases, rounds=0)
    return {
        OURS: [case.compress(site, case.file).run().stdout for case in cases],
        "Headroom": [result["text"] for result in headroom.run().json()],
        "RTK": [peers.rtk(bench, case.file).run().stdout for case in cases],
        "RTK with a filter": [
            peers.rtk(bench, case.file, rtk_filters.for_command(case.command)).run().stdout for case in cases
        ],
        "`tail -200`": [Command([tail, "-n", "200"], {}, stdin=case.file).run().stdout for case in cases],
    }
