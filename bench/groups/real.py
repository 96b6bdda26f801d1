"""Tokens saved and facts lost on public tool outputs, beside the peers.

A lost fact is one of the figures here, so it does not fail the run.
"""

from harness import cases, savings
from harness.bench import Bench
from harness.outcome import Missing
from harness.shapers import OURS

SETS = ("ci", "steps", "varied")


def measure(bench: Bench) -> None:
    if bench.real is None:
        raise Missing("there is no public data; pass `--real DIR`")
    # Loads every set first, so that a bad line is reported before the slow part.
    sets = {name: cases.load(bench.real / name) for name in SETS}
    for name, all_cases in sets.items():
        print(f"\n### {name}", flush=True)
        scores = savings.score_all(bench, all_cases[: bench.size(len(all_cases), 5)])
        savings.print_totals(scores)
        if with_loss := [score for score in scores[OURS] if score.lost]:
            print(f"\nThe outputs in which {OURS} lost a fact:")
            savings.print_cases(with_loss)
