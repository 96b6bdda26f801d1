"""Measures cofferdam beside its peers, and prints the figures as Markdown tables.

Needs Linux, GNU time, ripgrep, and the peers that `bench/install-peers DIR` installs. Exits 1 when
a fact is lost or a run gives a wrong result. A missed aim or a missing peer shows in the output.
"""

import argparse
import os
import platform
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from groups import corpus, deadlines, languages, ledger, plugins, recall, scale, speed
from harness.bench import ROOT, Bench
from harness.outcome import Failed, Missing

GROUPS: dict[str, Callable[[Bench], None]] = {
    "corpus": corpus.measure,
    "scale": scale.measure,
    "speed": speed.measure,
    "deadlines": deadlines.measure,
    "ledger": ledger.measure,
    "recall": recall.measure,
    "plugins": plugins.measure,
    "languages": languages.measure,
}


def group_names(text: str) -> list[str]:
    names = [name.strip().lower() for name in text.split(",") if name.strip()]
    if not names or not set(names) <= set(GROUPS):
        raise argparse.ArgumentTypeError(f"choose from {', '.join(GROUPS)}")
    return names


def absolute(text: str) -> Path:
    return Path(text).resolve()


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    target = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
    parser.add_argument(
        "--binary",
        type=absolute,
        default=target / "release/cofferdam",
        metavar="PATH",
        help="default: what `cargo build --release --bins --example shape_corpus` builds",
    )
    parser.add_argument(
        "--corpus", type=absolute, metavar="DIR", help="a folder of outputs with a cases.jsonl"
    )
    parser.add_argument(
        "--peers",
        type=absolute,
        default=os.environ.get("COFFERDAM_BENCH_PEERS", target / "peers"),
        metavar="DIR",
        help="default: COFFERDAM_BENCH_PEERS, else target/peers",
    )
    parser.add_argument(
        "--only", type=group_names, default=list(GROUPS), metavar="NAME,...", help=", ".join(GROUPS)
    )
    parser.add_argument("--quick", action="store_true", help="small sizes, to check that it all runs")
    args = parser.parse_args()
    if not os.access(args.binary, os.X_OK):
        parser.error(
            f"{args.binary} is not a program: run `cargo build --release --bins --example shape_corpus`"
        )
    if args.corpus and not (args.corpus / "cases.jsonl").is_file():
        parser.error(f"{args.corpus} has no cases.jsonl")
    return args


def machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return (
        f"{next(names, platform.machine())}, {len(os.sched_getaffinity(0))} cores, "
        f"Linux {platform.release()}, load {os.getloadavg()[0]:.1f} at the start."
    )


def main() -> int:
    args = arguments()
    if sys.platform != "linux":
        sys.exit("the benchmarks read /proc, so they run only on Linux")
    print(machine())
    print("A figure is a median; ± is half the interquartile range, and n the number of samples.")
    if args.quick:
        print("\n**A quick run: the sizes are too small for the aims to mean anything.**")
    failed = False
    for name in args.only:
        print(f"\n## {name}", flush=True)
        with tempfile.TemporaryDirectory(prefix="cofferdam-bench-") as scratch:
            try:
                GROUPS[name](Bench(args.binary, args.corpus, args.peers, args.quick, Path(scratch)))
            except Missing as cause:
                print(f"\nNot measured: {cause}.")
            except Failed as cause:
                print(f"\n**Failed:** {cause}")
                failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
