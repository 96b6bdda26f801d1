"""Takes samples, and prints them as Markdown tables."""

import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

Samples = Sequence[float]


def interleave(rounds: int, *sides: Callable[[], float]) -> list[list[float]]:
    """Samples the sides in turn after one warm-up each, so that a busy spell falls on all of them."""
    samples: list[list[float]] = [[] for _ in sides]
    order = list(zip(sides, samples, strict=True))
    for side in sides:
        side()
    for _ in range(rounds):
        order.reverse()
        for side, taken in order:
            taken.append(side())
    return samples


def duration(seconds: float) -> str:
    if abs(seconds) >= 0.9995:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.3g} ms" if abs(seconds) >= 0.9995e-3 else f"{seconds * 1e6:.0f} µs"


def megabytes(size: float) -> str:
    return f"{size / 1e6:.3g} MB" if size < 1e7 else f"{size / 1e6:,.0f} MB"


def summary(samples: Samples, unit: Callable[[float], str] = duration) -> str:
    middle = statistics.median(samples)
    if len(samples) < 2:
        return f"{unit(middle)} (n=1)"
    low, _, high = statistics.quantiles(samples, n=4, method="inclusive")
    return f"{unit(middle)} ±{unit((high - low) / 2)} (n={len(samples)})"


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints each row as it comes, as some take long."""
    print()
    _row(header)
    _row(["---"] * len(header))
    for row in rows:
        _row(row)


def _row(cells: Sequence[object]) -> None:
    texts = (" ".join(str(cell).split()).replace("|", "\\|") for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)


@dataclass(frozen=True)
class Aim:
    """A target: its description, and a test of our median against the peer's."""

    words: str
    holds: Callable[[float, float], bool]


def within(ratio: float) -> Aim:
    return Aim(f"ratio ≤ {ratio:.3g}", lambda ours, peer: ours <= peer * ratio)


@dataclass(frozen=True)
class Comparison:
    work: str
    ours: Samples
    peer_name: str
    peer: Samples
    aim: Aim | None = None
    peaks: Sequence[int] = ()
    unit: Callable[[float], str] = duration

    def cells(self) -> list[str]:
        ours = statistics.median(self.ours)
        peer = statistics.median(self.peer) if self.peer else 0.0
        return [
            self.work,
            summary(self.ours, self.unit),
            self.peer_name,
            summary(self.peer, self.unit) if self.peer else "",
            f"{ours / peer:.3g}" if peer else "",
            f"{self.aim.words}: {verdict(self.aim.holds(ours, peer))}" if self.aim else "",
            " / ".join(map(megabytes, self.peaks)),
        ]


def compare(rows: Iterable[Comparison]) -> None:
    header = ["Work", "cofferdam", "Against", "Its figure", "Ratio", "Aim", "Peak memory (ours / its)"]
    table(header, (row.cells() for row in rows))


def compare_memory(work: str, ours: int, peer_name: str, peer: int, aim: Aim) -> Comparison:
    return Comparison(work, [ours], peer_name, [peer], aim, unit=megabytes)
