"""Reads a set of cases: a folder of tool outputs that `cases.jsonl` describes, one per line.

A line has `name`, `file`, `command`, `exit_code` and `must_keep`, the facts: exact strings that the
agent needs next. `"verbatim": true` marks an output that no shaper is given, such as a file read.
"""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from harness.bench import Bench, Site
from harness.outcome import Failed, Missing, require
from harness.process import Command

INDEX = "cases.jsonl"
FIELD_TYPES = {
    "name": str,
    "file": str,
    "command": str,
    "exit_code": int,
    "must_keep": list,
    "verbatim": bool,
}

# ECMA-48 control sequences (colours, cursor moves) and operating system commands (titles, links).
TERMINAL_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\].*?(?:\x07|\x1b\\))")


@dataclass(frozen=True)
class Case:
    name: str
    file: Path
    command: str
    exit_code: int
    must_keep: list[str]
    verbatim: bool

    def text(self) -> str:
        return self.file.read_bytes().decode(errors="replace")

    def lost(self, shown: str) -> list[str]:
        plain = TERMINAL_ESCAPE.sub("", shown)
        return [fact for fact in self.must_keep if fact not in plain]

    def compress(self, site: Site, file: Path) -> Command:
        command = site.cofferdam("compress", f"--command={self.command}", f"--exit-code={self.exit_code}")
        return Command(command.argv, command.env, stdin=file)


def parse(line: str, folder: Path) -> Case:
    """Raises ValueError, with the reason, if the line does not describe a case."""
    entry = json.loads(line)
    if not isinstance(entry, dict):
        raise ValueError("it is not a JSON object")
    entry.setdefault("verbatim", False)
    for field, expected in FIELD_TYPES.items():
        if type(entry.get(field)) is not expected:
            raise ValueError(f"`{field}` is missing or is not of type {expected.__name__}")
    if not all(isinstance(fact, str) for fact in entry["must_keep"]):
        raise ValueError("`must_keep` may hold only strings")
    file = folder / entry["file"]
    if not file.is_file():
        raise ValueError(f"{file} is not a file")
    return Case(
        entry["name"], file, entry["command"], entry["exit_code"], entry["must_keep"], entry["verbatim"]
    )


def load(folder: Path) -> list[Case]:
    index = folder / INDEX
    try:
        lines = index.read_text("utf-8-sig").split("\n")
    except (OSError, UnicodeDecodeError) as cause:
        raise Failed(f"cannot read {index} as UTF-8 text: {cause}") from None
    cases = []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            cases.append(parse(line, folder))
        except ValueError as cause:
            raise Failed(f"line {number} of {index} is not a case: {cause}") from None
    require(bool(cases), f"{index} has no cases")
    return cases


def load_corpus(bench: Bench) -> list[Case]:
    if bench.corpus is None:
        raise Missing("there is no corpus; pass `--corpus DIR`")
    return load(bench.corpus)
