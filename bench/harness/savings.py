"""Scores each shaper on a set of cases: the tokens that it saves and the facts that it loses."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from harness import peers, shapers
from harness.bench import Bench
from harness.cases import Case
from harness.figures import table


@dataclass(frozen=True)
class Score:
    """The result of one shaper on one case."""

    case: Case
    tokens_before: int
    tokens_after: int
    lost: list[str]


def score_all(bench: Bench, cases: Sequence[Case]) -> dict[str, list[Score]]:
    """Maps each shaper's name to its score for each case."""
    originals = [case.text() for case in cases]
    shown = shapers.shape_all(bench, cases)
    tokens = peers.count_tokens(bench, originals + [text for texts in shown.values() for text in texts])
    return {
        name: [
            Score(case, tokens[original], tokens[text], case.lost(text))
            for case, original, text in zip(cases, originals, texts, strict=True)
        ]
        for name, texts in shown.items()
    }


def share_saved(before: int, after: int) -> float:
    return 1 - after / before if before else 0.0


def facts_kept(scores: Sequence[Score]) -> str:
    facts = sum(len(score.case.must_keep) for score in scores)
    return f"{facts - sum(len(score.lost) for score in scores):,} of {facts:,}"


def totals(scores: Sequence[Score]) -> list[str]:
    before = sum(score.tokens_before for score in scores)
    after = sum(score.tokens_after for score in scores)
    shares = [share_saved(score.tokens_before, score.tokens_after) for score in scores if score.tokens_before]
    with_loss = [score for score in scores if score.lost]
    # The model has already paid for the shaped text when it finds that it needs the original.
    read_back = sum(score.tokens_before for score in with_loss)
    return [
        f"{share_saved(before, after):.1%}",
        f"{statistics.median(shares or [0.0]):.1%}",
        facts_kept(scores),
        f"{len(with_loss):,} of {len(scores):,}",
        f"{share_saved(before, after + read_back):.1%}",
    ]


def print_totals(scores: Mapping[str, Sequence[Score]]) -> None:
    ours = scores[shapers.OURS]
    tokens, verbatim = sum(score.tokens_before for score in ours), sum(score.case.verbatim for score in ours)
    print(f"\n{len(ours):,} outputs ({verbatim:,} verbatim), {tokens:,} tokens.")
    header = [
        "Shaper",
        "Tokens saved",
        "Median output",
        "Facts kept",
        "Outputs that lost a fact",
        "Net saving",
    ]
    table(header, ([name, *totals(own)] for name, own in scores.items()))


def print_cases(scores: Sequence[Score]) -> None:
    rows = (
        [
            score.case.name,
            f"{score.tokens_before:,}",
            f"{score.tokens_after:,}",
            f"{share_saved(score.tokens_before, score.tokens_after):.0%}",
            facts_kept([score]),
        ]
        for score in scores
    )
    table(["Output", "Tokens before", "After", "Saved", "Facts kept"], rows)
