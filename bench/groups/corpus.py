"""A regression check: cofferdam must keep every fact of a corpus that it is known to handle."""

from harness import cases, savings
from harness.bench import Bench
from harness.outcome import require
from harness.shapers import OURS


def measure(bench: Bench) -> None:
    scores = savings.score_all(bench, cases.load_corpus(bench))
    savings.print_totals(scores)
    savings.print_cases(scores[OURS])
    lost = [f"{score.case.name} lost {fact!r}" for score in scores[OURS] for fact in score.lost]
    require(not lost, "; ".join(lost))
