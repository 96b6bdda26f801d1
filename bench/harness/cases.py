"""Reads a corpus: a folder of real outputs that `cases.jsonl` describes, one a line.

A line has `name`, `file`, `command`, `exit_code` and `must_keep`, the exact strings that the next
step needs.
"""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from harness.bench import Bench, Site
from harness.outcome import Failed, Missing, require
from harness.process import Command

COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


@dataclass(frozen=True)
class Case:
    name: str
    file: Path
    command: str
    exit_code: int
    must_keep: list[str]

    def text(self) -> str:
        return self.file.read_bytes().decode(errors="replace")

    def lost(self, shown: str) -> list[str]:
        plain = COLOUR.sub("", shown)
        return [fact for fact in self.must_keep if fact not in plain]

    def compress(self, site: Site, file: Path) -> Command:
        command = site.cofferdam("compress", f"--command={self.command}", f"--exit-code={self.exit_code}")
        return Command(command.argv, command.env, stdin=file)


def load(bench: Bench) -> list[Case]:
    if bench.corpus is None:
        raise Missing("there is no corpus; pass `--corpus DIR`")
    index = bench.corpus / "cases.jsonl"
    cases = []
    for number, line in enumerate(index.read_text("utf-8-sig").split("\n"), 1):
        if not line.strip():
            continue
        try:
            entry = json.loads(line)
            file = bench.corpus / entry["file"]
            cases.append(Case(entry["name"], file, entry["command"], entry["exit_code"], entry["must_keep"]))
        except (ValueError, KeyError, TypeError) as cause:
            raise Failed(f"line {number} of {index} is not a case: {cause!r}") from None
        require(file.is_file(), f"line {number} of {index} names {file}, which is not a file")
    require(bool(cases), f"{index} has no cases")
    return cases
