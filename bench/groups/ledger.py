"""The input tokens of a long session with shaping off and on, and the cost of reporting on it."""

import json
import re
import shlex
from collections.abc import Iterator

from harness import cases, model, peers
from harness.bench import READ, Bench, Call
from harness.cases import Case
from harness.figures import Comparison, compare, interleave, table, verdict, within
from harness.outcome import require
from harness.process import program


def program_of(case: Case) -> str:
    """Refuses a command that could start a real program beside its stand-in."""
    name = next((word for word in case.command.split() if "=" not in word), "")
    simple = re.fullmatch(r"\w[\w.+-]*", name) and not re.search(r"[;|&<>`$\n]", case.command)
    require(bool(simple), f"`{case.command}` cannot be replayed: it must be one program from the PATH")
    return name


def replay(bench: Bench, corpus: list[Case], steps: int, config: str) -> list[list[str]]:
    """Gives the texts of each request.

    The model runs each case's own command through `shell`, as transformers go by the command too.
    A stand-in for its program, first on the PATH, prints the recorded output.
    """
    site, cat = bench.site(config), program("cat")
    names = {case.name: program_of(case) for case in corpus}
    folder = site.workspace / "stand-ins"
    folder.mkdir()
    site.env["PATH"] = f"{folder}:{site.env['PATH']}"

    def script(step: int) -> Call:
        case = corpus[step % len(corpus)]
        (site.workspace / "output").write_bytes(case.file.read_bytes())
        stand_in = folder / names[case.name]
        stand_in.write_text(f"#!/bin/sh\n{shlex.quote(str(cat))} output\nexit {case.exit_code}\n")
        stand_in.chmod(0o755)
        return "shell", {"command": case.command}

    site.cofferdam("call", "shell", "command=true").run()
    requests, _ = model.session(site, steps, script)
    bodies = [json.loads(request.body) for request in requests]
    results = [message["content"] for message in bodies[-1]["messages"] if message["role"] == "tool"]
    require(len(results) == steps, f"the last request holds {len(results)} results of {steps}")
    for case, result in zip(corpus, results, strict=False):
        require(not case.lost(result), f"the replay of {case.name} lost {case.lost(result)}")
    return [list(texts(body["tools"], body["messages"])) for body in bodies]


def texts(tools: list[object], messages: list[dict[str, object]]) -> Iterator[str]:
    yield json.dumps(tools)
    for message in messages:
        yield str(message["content"])
        if calls := message.get("tool_calls"):
            yield json.dumps(calls)


def session_tokens(bench: Bench) -> None:
    corpus, steps = cases.load(bench), bench.size(60, 6)
    rows, totals = [], []
    for name, config in [("off", "[output]\nenabled = false"), ("on", "")]:
        requests = replay(bench, corpus, steps, config)
        tokens = peers.count_tokens(bench, [text for request in requests for text in request])
        sizes = [sum(tokens[text] for text in request) for request in requests]
        totals.append(sum(sizes))
        rows.append([name, f"{sum(sizes):,}", f"{sizes[-1]:,}"])
    table(["Shaping", f"Input tokens over {steps} steps", "In the last request"], rows)
    ratio = totals[0] / totals[1]
    print(f"\n{ratio:.1f} times fewer, with no compaction and no retrieval. Aim of 5: {verdict(ratio >= 5)}.")


def stats_cost(bench: Bench) -> Iterator[Comparison]:
    many = bench.size(100_000, 1000)
    few = many // 10
    commands, firsts = [], []
    for count in (many, few):
        site = bench.site()
        site.batch([READ] * count).run()
        commands.append(site.cofferdam("compression", "stats", "--json"))
        firsts.append(commands[-1].run_with_peak())
        counted = firsts[-1][0].json()["outputs"]
        require(counted == count, f"`compression stats` counted {counted} outputs of {count}")
    work, against = f"`compression stats` over {many:,} calls", f"over {few:,}"
    (large, high), (small, low) = firsts
    first = f"{work}: the first, which counts their tokens"
    yield Comparison(first, [large.seconds], against, [small.seconds], within(10), (high, low))
    after, before = interleave(bench.size(9, 2), *(command.seconds for command in commands))
    peaks = [command.peak() for command in commands]
    yield Comparison(f"{work}: later ones", after, against, before, within(10), peaks)


def measure(bench: Bench) -> None:
    compare(stats_cost(bench))
    session_tokens(bench)
