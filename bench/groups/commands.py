"""What confining a command costs: its start beside bubblewrap's, and warm builds beside unconfined ones."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path

from harness.bench import Bench, Call, Site
from harness.figures import Comparison, compare, interleave, within
from harness.outcome import require
from harness.process import Command, program

CRATES = {"regex": "1", "serde_json": "1", "clap": "4"}
NPM_PACKAGES = {"express": "4.21.2", "eslint": "9.20.0", "typescript": "5.7.3"}


def call_seconds(site: Site, call: Call, count: int) -> float:
    """The mean time of a call in a session that has begun, from the host's taking it to its record."""
    results = site.batch([call] * (count + 1)).run().json_lines()
    return float(results[-1]["end_ms"] - results[0]["end_ms"]) / count / 1000


def bubblewrap(site: Site, *, is_writable: bool) -> Command:
    """The mounts of a command in a repository with an env file. Before 0.11 it has no overlays."""
    work, user = site.workspace, Path(site.env["HOME"])
    mask = site.folder / "mask"
    mask.write_text("API_TOKEN=REDACTED\n")
    options: list[str | Path] = ["--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc"]
    options += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp"]
    options += ["--ro-bind", site.folder, site.folder, "--tmpfs", site.home, "--tmpfs", user / ".ssh"]
    if is_writable:
        options += ["--bind", work, work, "--bind", work / ".git", work / ".git"]
        for path in (work / ".git/hooks", work / ".git/config"):
            options += ["--ro-bind", path, path]
        for path in (user / ".npm", user / ".cargo"):
            options += ["--bind", path, path]
    options += ["--ro-bind", mask, work / ".env", "--new-session", "--die-with-parent", "--chdir", work]
    return Command([program("bwrap"), *options, "/bin/bash", "-c", "true"], site.env)


def starts(bench: Bench) -> Iterator[Comparison]:
    site = bench.site("parallel = 1")
    site.shell("git init -q && mkdir ~/.ssh ~/.npm ~/.cargo && echo API_TOKEN=plum-4417 > .env").run()
    count, rounds = bench.size(100, 5), bench.size(9, 1)

    def row(work: str, aim: bool, **flags: bool) -> Comparison:
        peer = bubblewrap(site, is_writable=not flags.get("read_only"))
        ours, theirs = interleave(
            rounds,
            lambda: call_seconds(site, ("shell", {"command": "true", **flags}), count),
            lambda: sum(peer.seconds() for _ in range(count)) / count,
        )
        return Comparison(work, ours, "bubblewrap", theirs, within(1) if aim else None)

    yield row("`true` with `read_only`, the whole call", True, read_only=True)
    yield row("`true`, the whole call with its two snapshots for `undo`", True)
    yield row("The same call, unconfined", False, unconfined=True)
    first = site.cofferdam("call", "shell", "command=true", "read_only=true")
    ours, theirs = interleave(bench.size(50, 3), first.seconds, site.read().seconds)
    yield Comparison("A session of one `read_only` command, whole process", ours, "of one `read`", theirs)


def warm(bench: Bench, site: Site, work: str, line: str, before: str) -> Comparison:
    """Runs `before` unconfined ahead of each sample. The confined time is that of the whole call."""
    calls: list[Call] = [("shell", {"command": text, "timeout_s": 900}) for text in ("true", line)]

    def confined() -> float:
        site.shell(before).run()
        first, second = site.batch(calls).run().json_lines()
        return float(second["end_ms"] - first["end_ms"]) / 1000

    def unconfined() -> float:
        site.shell(before).run()
        return site.shell(line).seconds()

    ours, theirs = interleave(bench.size(9, 1), confined, unconfined)
    return Comparison(work, ours, "without cofferdam", theirs, within(1.1))


def builds(bench: Bench) -> Iterator[Comparison]:
    site = bench.site_with_toolchains()
    added = " ".join(f"{name}@{version}" for name, version in CRATES.items())
    site.shell(f"cargo init -q --name sample --vcs git && cargo add -q {added} && cargo build -q").run()
    uses = "".join(f"pub use {name};\n" for name in CRATES)
    (site.workspace / "src/main.rs").write_text(uses + 'fn main() { regex::Regex::new("a").unwrap(); }\n')
    yield warm(bench, site, "`cargo build` after an edit", "cargo build", "echo // >> src/main.rs")
    yield warm(bench, site, "`cargo build` with nothing to do", "cargo build", "true")
    rebuilt = site.cofferdam("call", "shell", "command=cargo build").run().stdout
    require("Compiling" not in rebuilt, "a confined `cargo build` did not reuse the user's build")

    shutil.rmtree(site.workspace / "target")
    (site.workspace / "package.json").write_text(json.dumps({"dependencies": NPM_PACKAGES}))
    # Without the addresses in the lockfile, `npm ci` cannot work offline.
    install = "npm install --no-audit --no-fund --omit-lockfile-registry-resolved=false"
    site.shell(f"echo node_modules >> .gitignore && {install}").run()
    yield warm(bench, site, "`npm ci` from its cache", "npm ci --offline --no-audit --no-fund", "true")


def measure(bench: Bench) -> None:
    compare(row for rows in (starts, builds) for row in rows(bench))
