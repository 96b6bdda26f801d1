"""Whether `recall` finds a past error or a changed file by three of its words, in recorded sessions.

Each session is imported as a Claude Code file. An error is a line that matches `ERROR`, and a file is
one that a call changed. A lookup succeeds if a session that had it is among five hits.
"""

import json
import random
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.bench import Bench, Site
from harness.figures import table
from harness.outcome import Missing

Step = dict[str, Any]
ERROR = re.compile(
    r"^(?:E +)?(?:[\w.]*(?:Error|Exception): |(?:error|fatal|ERROR|FAIL(?:ED)?)[: \[]"
    r"|.*: (?:command not found|No such file)).*",
    re.MULTILINE,
)
WRITTEN = re.compile(r"(?:cat\s*(?:<<\s*\S+\s*)?>|sed -i.*\s|\*\*\* (?:Update|Add) File:)\s*([\w./-]+\.\w+)")


def records(steps: list[Step]) -> Iterator[Step]:
    yield {"role": "user", "content": steps[0]["task"] or "Go on."}
    for step in steps:
        call = {"type": "tool_use", "id": step["name"], "name": "Bash", "input": {"command": step["command"]}}
        result = {"type": "tool_result", "tool_use_id": step["name"], "content": step["output"]}
        yield {"role": "assistant", "content": [{"type": "text", "text": step["intent"]}, call]}
        yield {"role": "user", "content": [{**result, "is_error": step["exit_code"] != 0}]}


def import_all(site: Site, sessions: dict[str, list[Step]]) -> None:
    for number, (name, steps) in enumerate(sessions.items()):
        lines = [
            {"type": message["role"], "message": message, "customTitle": name} for message in records(steps)
        ]
        (site.workspace / f"{number}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    site.cofferdam("sessions", "import", "--from", "claude", site.workspace).run()


def changed_files(step: Step) -> list[str]:
    return step["command"].split()[1:2] if step["kind"] == "edit-tool" else WRITTEN.findall(step["command"])


def found(site: Site, wanted: dict[str, set[str]]) -> str:
    rng, outcomes = random.Random(1), []
    for text, titles in sorted(wanted.items()):
        words = list(dict.fromkeys(re.findall(r"[A-Za-z][A-Za-z0-9]{2,}", text)))
        if len(words) >= 3:
            hits = site.cofferdam("recall", "--json", *rng.sample(words, 3)).run().json()
            outcomes.append(any(hit["title"] in titles for hit in hits))
    return f"{sum(outcomes)} of {len(outcomes)} ({sum(outcomes) / len(outcomes):.1%})"


def load(folder: Path) -> dict[str, list[Step]]:
    sessions = defaultdict(list)
    with (folder / "cases.jsonl").open(encoding="utf-8") as lines:
        for step in map(json.loads, lines):
            sessions[step["trajectory"]].append(
                {**step, "output": (folder / step["file"]).read_bytes().decode()}
            )
    return sessions


def measure(bench: Bench) -> None:
    if bench.real is None:
        raise Missing("there is no public data; pass `--real DIR`")
    sessions = load(bench.real / "steps")
    errors: dict[str, set[str]] = defaultdict(set)
    files: dict[str, set[str]] = defaultdict(set)
    for name, steps in sessions.items():
        for step in steps:
            if not step.get("verbatim"):
                for line in ERROR.findall(step["output"]):
                    errors[line].add(name)
            for path in changed_files(step):
                files[path].add(name)
    rows = []
    for label, binary in {"this build": bench.binary, "the earlier build": bench.earlier}.items():
        if binary:
            site = replace(bench.site(), binary=binary)
            import_all(site, sessions)
            rows.append([label, found(site, errors), found(site, files)])
    table(["Found in five hits", "Errors", "Files"], rows)
