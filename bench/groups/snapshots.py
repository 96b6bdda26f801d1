"""What the snapshots for `undo` cost a command, beside git on the same tree."""

import os
import random
import shutil
from collections.abc import Iterator
from pathlib import Path

from harness.bench import Bench, Site
from harness.figures import Comparison, compare, interleave, within
from harness.outcome import require
from harness.process import Command, program

FILES_IN_A_FOLDER = 20


def make_tree(root: Path, count: int) -> None:
    """Distinct source-like files of 0.5 to 8 kB, two folders deep."""
    chance = random.Random(count)
    lines = [f"    let value_{n} = compute({chance.getrandbits(40)}, options)?;\n" for n in range(5000)]
    for number in range(count):
        folder = root / f"crate{number // 1000}/module{number // FILES_IN_A_FOLDER}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"file{number}.rs").write_text("".join(chance.choices(lines, k=chance.randint(10, 160))))
    (root / ".gitignore").write_text("target/\n*.log\n")
    (root / "target").mkdir()


def git(site: Site, *args: str) -> Command:
    identity = ["-c", "user.name=A", "-c", "user.email=a@example.org", "-c", "gc.auto=0"]
    return Command([program("git"), "-C", site.workspace, *identity, *args], site.env)


def rows(bench: Bench, count: int) -> Iterator[Comparison]:
    site = bench.site()
    nothing = site.cofferdam("call", "shell", "command=true")
    nothing.run()
    make_tree(site.workspace, count)

    def first_snapshot() -> float:
        shutil.rmtree(site.workspace / ".git", ignore_errors=True)
        shutil.rmtree(site.home / "vault")
        os.sync()
        done = nothing.run()
        require("taking a snapshot" in done.stderr, "the first snapshot showed no progress")
        return done.seconds

    def first_add() -> float:
        shutil.rmtree(site.workspace / ".git", ignore_errors=True)
        git(site, "init", "--quiet").run()
        os.sync()
        return git(site, "add", "-A").seconds()

    ours, theirs = interleave(bench.size(3 if count < 50_000 else 1, 1), first_snapshot, first_add)
    yield Comparison(f"{count:,} files: the first command", ours, "`git add -A`", theirs, within(1))

    for args in (["init", "--quiet"], ["add", "-A"], ["commit", "--quiet", "-m", "all"], ["gc", "--quiet"]):
        git(site, *args).run()
    status = git(site, "status", "--porcelain")
    for command in (status, nothing, nothing):
        command.run()
    os.sync()
    ours, theirs = interleave(bench.size(21, 3), nothing.seconds, status.seconds)
    work, peaks = f"{count:,} files: a command that changes nothing", [nothing.peak(), status.peak()]
    yield Comparison(work, ours, "`git status`", theirs, within(2.5), peaks)

    site.cofferdam("call", "shell", "command=rm -r crate0").run()
    site.cofferdam("undo").run()
    require(status.run().stdout == "", "`undo` did not restore the tree")

    package = site.workspace / "node_modules/package"
    package.mkdir(parents=True)
    os.link(site.workspace / "crate0/module0/file0.rs", package / "index.js")
    reads = [site.cofferdam("call", "read", f"path={path}") for path in (package / "index.js", "small.txt")]
    ours, theirs = interleave(bench.size(50, 3), *(read.seconds for read in reads))
    yield Comparison(f"{count:,} files: `read` of a hard-linked one", ours, "of a plain one", theirs)


def measure(bench: Bench) -> None:
    counts = (bench.size(10_000, 1000), bench.size(100_000, 2000))
    compare(row for count in counts for row in rows(bench, count))
