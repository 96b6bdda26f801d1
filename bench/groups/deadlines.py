"""How long after its deadline a misbehaving call ends, and what it costs the host in memory."""

import os
from collections.abc import Iterator, Mapping

from harness.bench import READ, Bench, Call, Site
from harness.figures import duration, megabytes, summary, table, verdict
from harness.outcome import require

DEADLINE = 1.0
OVERSHOOT_AIM = 0.25


def probe(*step: str) -> Call:
    return "probe", {"steps": [step]}


FAULTS: Mapping[str, Call] = {
    "endless loop": probe("spin"),
    "endless loop in `claims`": ("probe", {"claims": ["spin"]}),
    "long sleep": probe("sleep", "600000"),
    "endless writes": ("probe", {"claims": ["write:out"], "steps": [["write-forever", "out"]]}),
    "memory bomb": probe("memory-bomb"),
    "deep recursion": probe("recurse"),
    "output flood": probe("flood", "64"),
    "stderr flood": probe("stderr-flood"),
    "handle flood": probe("handles"),
    "reading a FIFO": ("read", {"path": "fifo"}),
    "trap": probe("trap"),
}


def rows(site: Site, rounds: int) -> Iterator[list[str]]:
    for name, call in FAULTS.items():
        batch, ends, peaks = site.batch([READ, call, READ], status=1), [], []
        for _ in range(rounds):
            done, peak = batch.run_with_peak()
            results = done.json_lines()
            oks = [result["ok"] for result in results]
            require(oks == [True, False, True], f"{name} did not fail alone: {done.stdout[:1000]}")
            # From the batch's submission, as `claims` runs before the call's own start.
            ends.append(results[1]["end_ms"] / 1000)
            peaks.append(peak)
        over = max(ends) - DEADLINE
        late = duration(over) if over > 0 else "none"
        yield [name, summary(ends), late, verdict(over <= OVERSHOOT_AIM), megabytes(max(peaks))]


def measure(bench: Bench) -> None:
    site = bench.site(f"[limits]\ntime_s = {DEADLINE}")
    site.install_probe()
    os.mkfifo(site.workspace / "fifo")
    honest = site.batch([READ, ("probe", {}), READ])
    honest.run()
    print(
        f"\nEach fault runs between two reads that must succeed, with a deadline of {DEADLINE:g} s and the "
        f"default memory limit. With an honest call in its place, the peak is {megabytes(honest.peak())}."
    )
    header = ["Fault", "Failed after", "Worst overshoot", "Within 250 ms", "Peak memory"]
    table(header, rows(site, bench.size(5, 1)))
