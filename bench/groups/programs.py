"""Plain WASI programs beside other runtimes."""

import statistics
from pathlib import Path

from harness.bench import ROOT, Bench, Call, Site
from harness.figures import Comparison, compare, interleave, within
from harness.mcp import Server
from harness.outcome import Missing, require
from harness.process import Command, program

PEERS = ROOT / "bench/peers"
SOURCE = "".join(f"export const add{n} = (a: number, b = {n}): number => a + b;\n" for n in range(200))
# Solving this takes seconds of arithmetic, and no call to the host.
FACTORS = """(set-logic QF_BV)
(declare-const a (_ BitVec 40)) (declare-const b (_ BitVec 40))
(assert (bvult a (_ bv1048576 40))) (assert (bvult b (_ bv1048576 40)))
(assert (= (bvmul a b) (_ bv{} 40))) (check-sat)
"""


def install(site: Site, name: str) -> Path:
    """Gives the stored module, for the peer to run."""
    site.cofferdam("plugin", "install", name, "--yes").run()
    digest = site.cofferdam("plugin", "inspect", name, "--json").run().json()["digest"]
    return site.home / f"plugins/components/{digest.partition(':')[2]}.wasm"


def timed_by_itself(command: Command, expected: str) -> float:
    """The peer prints its seconds last, so that its start and its compilation are not counted."""
    *output, seconds = command.run().stdout.splitlines()
    require(expected in "\n".join(output), f"{command.argv[1]} printed {output}")
    return float(seconds)


def esbuild_rows(bench: Bench, site: Site) -> list[Comparison]:
    module = install(site, "esbuild")
    (site.workspace / "app.ts").write_text(SOURCE)
    call: Call = ("esbuild", {"args": ["app.ts", "--minify"], "read": ["app.ts"]})
    # Node 20 can crash in its fast path for WASI calls.
    flag = "--no-turbo-fast-api-calls"
    node = [str(word) for word in (program("node"), flag, PEERS / "time_wasi.mjs", module, site.workspace)]
    once, again = (Command([*node, str(runs), "app.ts", "--minify"], site.env) for runs in (1, 10))
    cold = site.batch([call])
    require("add199" in cold.run().stdout and "add199" in once.run().stdout, "esbuild lost the code")
    ours, theirs = interleave(bench.size(15, 2), cold.seconds, once.seconds)
    with Server(site.cofferdam("mcp", "--tools=esbuild")) as server:
        warm, warm_node = interleave(
            bench.size(15, 2),
            lambda: statistics.median(server.seconds(call, "add199") for _ in range(10)),
            lambda: timed_by_itself(again, "add199"),
        )
    peaks = (cold.peak(), once.peak())
    return [
        Comparison("esbuild, a warm call", warm, "Node's WASI, compiled and warm", warm_node, within(1)),
        Comparison("esbuild, a whole process", ours, "Node's WASI", theirs, within(1), peaks),
    ]


def solver_row(bench: Bench, site: Site) -> Comparison:
    python = bench.peers / "shapers/bin/python"
    if not python.exists():
        raise Missing("stock wasmtime is not installed; run `bench/install-peers`")
    module, problem = install(site, "boolector"), site.folder / "problem.smt2"
    problem.write_text(FACTORS.format(bench.size(2_147_483_647 * 7 + 4, 7919)))
    call: Call = ("boolector", {"args": ["--smt2"], "stdin": problem.read_text()})
    stock = Command([python, PEERS / "time_wasmtime.py", module, "--smt2"], site.env, stdin=problem)
    with Server(site.cofferdam("mcp", "--tools=boolector")) as server:
        ours, theirs = interleave(
            bench.size(9, 2), lambda: server.seconds(call, "sat"), lambda: timed_by_itself(stock, "sat")
        )
    return Comparison("Boolector factors a number", ours, "stock wasmtime, compiled", theirs, within(1.15))


def measure(bench: Bench) -> None:
    site = bench.site_with_toolchains()
    compare([*esbuild_rows(bench, site), solver_row(bench, site)])
