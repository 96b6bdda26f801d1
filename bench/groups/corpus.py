"""Tokens saved and facts kept on each case of a corpus, beside the peers."""

import csv
import statistics
from dataclasses import dataclass

from harness import cases, peers
from harness.bench import Bench
from harness.cases import Case
from harness.figures import table, verdict
from harness.outcome import require

OURS = "cofferdam"
HEAD_AND_TAIL_BYTES = 4000


@dataclass(frozen=True)
class Score:
    tokens: int
    kept: int


# By shaper, then by case.
Scores = dict[str, dict[str, Score]]


def head_and_tail(case: Case) -> str:
    data = case.file.read_bytes()
    if len(data) > 2 * HEAD_AND_TAIL_BYTES:
        data = data[:HEAD_AND_TAIL_BYTES] + b"\n...\n" + data[-HEAD_AND_TAIL_BYTES:]
    return data.decode(errors="replace")


def recorded(bench: Bench) -> Scores:
    """The corpus's own `peers.tsv`, which may hold peers and settings that are not run here."""
    scores: Scores = {}
    if bench.corpus and (file := bench.corpus / "peers.tsv").is_file():
        for row in csv.DictReader(file.read_text("utf-8-sig").splitlines(), delimiter="\t"):
            score = Score(int(row["tokens_after"]), int(row["kept"]))
            scores.setdefault(f"{row['peer']} (recorded)", {})[row["case"]] = score
    return scores


def best_peer(case: Case, scores: Scores) -> tuple[str, int] | None:
    """The peer with the fewest tokens among those that keep every fact."""
    whole = [
        (name, score.tokens)
        for name, own in scores.items()
        if name != OURS and (score := own.get(case.name)) and score.kept == len(case.must_keep)
    ]
    return min(whole, key=lambda peer: peer[1], default=None)


def report(corpus: list[Case], before: dict[str, int], scores: Scores) -> None:
    def saved(own: dict[str, Score]) -> list[float]:
        """In all, and in the median case."""
        names = [name for name in before if name in own]
        total = 1 - sum(own[name].tokens for name in names) / max(1, sum(before[name] for name in names))
        return [total, statistics.median([1 - own[n].tokens / max(1, before[n]) for n in names] or [0])]

    rows, contests = [], []
    for case in corpus:
        ours, tokens = scores[OURS][case.name], before[case.name]
        row = [case.name, f"{tokens:,}", f"{ours.tokens:,}", f"{saved({case.name: ours})[0]:.0%}"]
        row.append(f"{ours.kept}/{len(case.must_keep)}")
        if peer := best_peer(case, scores):
            contests.append(ours.tokens < peer[1])
            row += [f"{peer[0]}: {peer[1]:,}", verdict(contests[-1])]
        else:
            row += ["none", ""]
        rows.append(row)
    header = ["Case", "Tokens before", "After", "Saved", "Facts kept", "Best peer that keeps all", "Fewer"]
    table(header, rows)

    totals = []
    for name, own in scores.items():
        covered = [case for case in corpus if case.name in own]
        kept = f"{sum(own[case.name].kept for case in covered)}/{sum(len(c.must_keep) for c in covered)}"
        after = sum(own[case.name].tokens for case in covered)
        totals.append([name, f"{after:,}", *(f"{share:.1%}" for share in saved(own)), kept])
    table(["Shaper", f"Tokens, of {sum(before.values()):,}", "Saved", "Median case", "Facts kept"], totals)

    total, median = saved(scores[OURS])
    print(
        f"\nAims: 90% saved in all: {verdict(total >= 0.9)}; 80% in the median case: "
        f"{verdict(median >= 0.8)}; fewer tokens than each peer that keeps all: {verdict(all(contests))} "
        f"({sum(contests)} of {len(contests)} cases)."
    )


def measure(bench: Bench) -> None:
    corpus, site = cases.load(bench), bench.site()
    originals = [case.text() for case in corpus]
    shown = {
        "headroom": [result["text"] for result in peers.headroom(bench, corpus, 0).run().json()],
        "rtk": [peers.rtk(bench, case.file).run().stdout for case in corpus],
        "head-tail": [head_and_tail(case) for case in corpus],
    }
    shown = {OURS: [case.compress(site, case.file).run().stdout for case in corpus], **shown}
    tokens = peers.count_tokens(bench, originals + [text for texts in shown.values() for text in texts])
    scores = {
        name: {
            case.name: Score(tokens[text], len(case.must_keep) - len(case.lost(text)))
            for case, text in zip(corpus, texts, strict=True)
        }
        for name, texts in shown.items()
    }
    before = {case.name: tokens[text] for case, text in zip(corpus, originals, strict=True)}
    report(corpus, before, scores | recorded(bench))
    ours = zip(corpus, shown[OURS], strict=True)
    lost = [f"{case.name} lost {fact!r}" for case, text in ours for fact in case.lost(text)]
    require(not lost, "; ".join(lost))
