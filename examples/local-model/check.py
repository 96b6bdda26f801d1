"""Checks cofferdam with a real model: five bug fixes, the prompt cache, and a digest that is recalled.

Start `serve.sh DIR PORT` first. Exits 1 when no bug is fixed or a memory check fails. The number of
fixes and the cache share depend on the model, and are only printed.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

# The model is small: it would fill its window before it stopped by itself.
CONFIG = """
model = "compatible/smollm2"
base_url = "http://127.0.0.1:{port}/v1"
context_window = 8192
max_output_tokens = 300
max_steps = 5
retries = 1

[plugins.summarise.limits]
time_s = 900
"""

FACT = "7419"
TELL = f"We decided that the billing gateway listens on port {FACT}. Use no tool; just confirm it."
ASK = 'Use the recall tool with the query "billing gateway port", then tell me the port.'


@dataclass(frozen=True)
class Bug:
    module: str
    source: str
    old: str
    new: str
    test: str

    @property
    def task(self) -> str:
        change = f'replace the old text "{self.old}" with the new text "{self.new}"'
        return f"Use the edit tool on {self.module}.py: {change}."


BUGS = [
    Bug("shapes", "def area(w, h):\n    return w + h\n", "w + h", "w * h", "area(3, 4) == 12"),
    Bug("ages", "def adult(age):\n    return age > 18\n", "age > 18", "age >= 18", "adult(18) > adult(17)"),
    Bug("stack", "def top(items):\n    return items[0]\n", "items[0]", "items[-1]", "top([1, 2, 3]) == 3"),
    Bug("clock", "def seconds(hours):\n    return hours * 360\n", "360", "3600", "seconds(2) == 7200"),
    Bug("names", "def shout(name):\n    return name.lower()\n", "lower", "upper", "shout('Ab') == 'AB'"),
]


@dataclass
class Agent:
    """cofferdam with a home of its own, and the usage that the server reported for each request."""

    binary: str
    folder: Path
    usage: list[dict[str, int]] = field(default_factory=list)

    @property
    def workspace(self) -> Path:
        return self.folder / "project"

    def clear_workspace(self) -> None:
        shutil.rmtree(self.workspace, ignore_errors=True)
        self.workspace.mkdir()

    def command(self, *args: str) -> subprocess.CompletedProcess[str]:
        env = {**os.environ, "COFFERDAM_HOME": str(self.folder / "home")}
        argv = [self.binary, "-C", str(self.workspace), "--json", *args]
        return subprocess.run(argv, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)

    def run(self, task: str, *flags: str) -> list[Any]:
        """Gives the events of a new session."""
        print(f"> {task}", file=sys.stderr)
        lines = self.command("run", "--yes", *flags, task).stdout.split("\n")
        events = [json.loads(line) for line in lines if line]
        for event in events:
            if event["type"] in ("reply", "call_finished"):
                print(f"  {event.get('tool', 'model')}: {event['text']!r}", file=sys.stderr)
        replies = of_type(events, "reply")
        if not replies:
            sys.exit("the model gave no reply: is serve.sh running on that port?")
        self.usage += [reply["usage"] for reply in replies]
        return events


def of_type(events: list[Any], kind: str) -> list[Any]:
    return [event for event in events if event["type"] == kind]


def passes(bug: Bug, project: Path) -> bool:
    """The test stays outside the project, where the model cannot change it."""
    test = [sys.executable, "-B", "-c", f"from {bug.module} import *\nassert {bug.test}"]
    try:
        return subprocess.run(test, cwd=project, env={}, capture_output=True, timeout=30).returncode == 0
    except subprocess.TimeoutExpired:
        return False


def fix_bugs(agent: Agent) -> bool:
    rows, fixed = [], 0
    for bug in BUGS:
        agent.clear_workspace()
        (agent.workspace / f"{bug.module}.py").write_text(bug.source)
        if passes(bug, agent.workspace):
            sys.exit(f"the test of {bug.module}.py passes before the fix, so it shows nothing")
        start = time.monotonic()
        events = agent.run(bug.task)
        seconds, passed = time.monotonic() - start, passes(bug, agent.workspace)
        fixed += passed
        calls = ", ".join(event["tool"] for event in of_type(events, "call_finished"))
        end = next((done["stopped"] or "answered" for done in of_type(events, "done")), "failed")
        rows.append(f"| {bug.module}.py | {yes(passed)} | {calls} | {end} | {seconds:.0f} s |")
    print("| Bug | Test passes | Calls | End | Time |\n|---|---|---|---|---|", *rows, sep="\n")
    print(f"\nFixed: {fixed} of {len(BUGS)}. Each task names the file and the change.", flush=True)
    return fixed > 0


def report_cache(usage: list[dict[str, int]]) -> None:
    cached = sum(request["cache_read"] for request in usage[1:])
    total = cached + sum(request["input"] + request["cache_write"] for request in usage[1:])
    print(
        f"Input from the server's cache, over the {len(usage) - 1} requests after the first: "
        f"{cached:,} of {total:,} tokens, {cached / max(total, 1):.1%} (aim: 90%).",
        flush=True,
    )


def remember(agent: Agent) -> bool:
    agent.clear_workspace()
    # The default title would carry the fact into the digest without the model.
    chat = of_type(agent.run(TELL, "--title", "Billing"), "session")[0]["id"]
    closed = agent.command("sessions", "close", chat, "--distiller", "summarise")
    digest = Path(json.loads(closed.stdout)["digest"]).read_text() if closed.returncode == 0 else ""
    print(digest, file=sys.stderr)
    events = agent.run(ASK)
    recalls = [call for call in of_type(events, "call_finished") if call["tool"] == "recall" and call["ok"]]
    checks = {
        "The model closed the chat into a valid digest": digest.startswith("---\ntype: digest\n"),
        "The digest holds the fact": FACT in digest,
        "`recall` in a new session returned the fact": any(FACT in call["text"] for call in recalls),
        "The model's answer holds the fact": any(FACT in done["answer"] for done in of_type(events, "done")),
    }
    print("\n| Memory | Result |\n|---|---|")
    for name, held in checks.items():
        print(f"| {name} | {yes(held)} |")
    return all(checks.values())


def yes(held: bool) -> str:
    return "yes" if held else "**no**"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("port", type=int, metavar="PORT", help="the port of serve.sh")
    parser.add_argument("--binary", default="cofferdam", metavar="PATH", help="default: from the PATH")
    parser.add_argument("--only", choices=["bugs", "memory"])
    args = parser.parse_args()
    binary = shutil.which(args.binary)
    if binary is None:
        parser.error(f"`{args.binary}` is not a program: pass --binary target/release/cofferdam")
    with tempfile.TemporaryDirectory(prefix="cofferdam-check-") as folder:
        agent, ok = Agent(binary, Path(folder)), True
        (agent.folder / "home").mkdir(mode=0o700)
        (agent.folder / "home/config.toml").write_text(CONFIG.format(port=args.port))
        if args.only != "memory":
            ok &= fix_bugs(agent)
            report_cache(agent.usage)
        if args.only != "bugs":
            ok &= remember(agent)
    return int(not ok)


if __name__ == "__main__":
    sys.exit(main())
