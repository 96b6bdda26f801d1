"""Measures cofferdam beside its peers, and prints the figures as Markdown tables.

Needs Linux, GNU time, ripgrep, and the peers that `bench/install-peers DIR` installs. Exits 1 when
a run gives a wrong result or the `corpus` group loses a fact. A missed aim or a missing peer shows
in the output.
"""

import argparse
import os
import platform
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from groups import (
    bill,
    commands,
    corpus,
    deadlines,
    index,
    languages,
    ledger,
    lookups,
    plugins,
    programs,
    projects,
    proxy,
    real,
    recall,
    redaction,
    scale,
    snapshots,
    speed,
)
from harness.bench import ROOT, Bench
from harness.cases import INDEX
from harness.outcome import Failed, Missing

GROUPS: dict[str, Callable[[Bench], None]] = {
    "bill": bill.measure,
    "proxy": proxy.measure,
    "real": real.measure,
    "corpus": corpus.measure,
    "scale": scale.measure,
    "speed": speed.measure,
    "deadlines": deadlines.measure,
    "ledger": ledger.measure,
    "recall": recall.measure,
    "lookups": lookups.measure,
    "redaction": redaction.measure,
    "plugins": plugins.measure,
    "programs": programs.measure,
    "index": index.measure,
    "snapshots": snapshots.measure,
    "commands": commands.measure,
    "projects": projects.measure,
    "languages": languages.measure,
}


def group_names(text: str) -> list[str]:
    names = [name.strip().lower() for name in text.split(",") if name.strip()]
    if not names or not set(names) <= set(GROUPS):
        raise argparse.ArgumentTypeError(f"choose from {', '.join(GROUPS)}")
    return names


def absolute(text: str) -> Path:
    return Path(text).resolve()


def is_program(path: Path) -> bool:
    return path.is_file() and os.access(path, os.X_OK)


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    target = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
    parser.add_argument(
        "--binary",
        type=absolute,
        default=target / "release/cofferdam",
        metavar="PATH",
        help="default: target/release/cofferdam, built with the profile that `cargo install` uses",
    )
    parser.add_argument(
        "--shape-corpus",
        type=absolute,
        metavar="PATH",
        help="the example program that `speed` times; default: examples/shape_corpus beside the binary",
    )
    parser.add_argument(
        "--real",
        type=absolute,
        metavar="DIR",
        help=f"the public data, with a folder for each set: {', '.join(real.SETS)}",
    )
    parser.add_argument(
        "--corpus", type=absolute, metavar="DIR", help=f"outputs with a {INDEX}, for `corpus` and `speed`"
    )
    parser.add_argument(
        "--sources", type=absolute, metavar="DIR", help="one unpacked package in each folder, for `redaction`"
    )
    parser.add_argument(
        "--earlier", type=absolute, metavar="PATH", help="another build, for `redaction` and `lookups`"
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
    if not is_program(args.binary):
        parser.error(f"{args.binary} is not a program: run `cargo build --release --locked`")
    if args.shape_corpus is None:
        args.shape_corpus = args.binary.parent / "examples/shape_corpus"
    elif not is_program(args.shape_corpus):
        parser.error(
            f"{args.shape_corpus} is not a program: run `cargo build --release --example shape_corpus`"
        )
    if args.corpus and not (args.corpus / INDEX).is_file():
        parser.error(f"{args.corpus} has no {INDEX}")
    if args.real:
        for name in real.SETS:
            if not (args.real / name / INDEX).is_file():
                parser.error(f"{args.real} has no {name}/{INDEX}: pass the folder that holds the sets")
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
            bench = Bench(
                binary=args.binary,
                shape_corpus=args.shape_corpus,
                real=args.real,
                corpus=args.corpus,
                sources=args.sources,
                earlier=args.earlier,
                peers=args.peers,
                quick=args.quick,
                scratch=Path(scratch),
            )
            try:
                GROUPS[name](bench)
            except Missing as cause:
                print(f"\nNot measured: {cause}.")
            except Failed as cause:
                print(f"\n**Failed:** {cause}")
                failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
