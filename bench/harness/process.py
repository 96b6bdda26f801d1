"""Runs and times a program. cofferdam and its peers all start the same way: posix_spawn, no shell."""

import json
import os
import shlex
import shutil
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness.outcome import Failed, Missing


def program(name: str) -> Path:
    """Looks a program up once, so that no timed start searches the PATH."""
    if found := shutil.which(name):
        return Path(found)
    raise Missing(f"`{name}` is not on the PATH; install it")


@dataclass(frozen=True)
class Finished:
    seconds: float
    stdout: str
    stderr: str

    def json(self) -> Any:
        return json.loads(self.stdout)

    def json_lines(self) -> list[Any]:
        return [json.loads(line) for line in self.stdout.split("\n") if line]


@dataclass(frozen=True)
class Command:
    argv: Sequence[str | Path]
    env: Mapping[str, str]
    stdin: Path = Path(os.devnull)
    # The exit status that the program must have. None accepts any.
    status: int | None = 0

    def run(self) -> Finished:
        """The time runs from the spawn until all output is read and the process is reaped."""
        argv = [str(word) for word in self.argv]
        reader, writer = os.pipe()
        with (
            self.stdin.open("rb") as stdin,
            open(reader, "rb", buffering=0) as stdout,
            open(os.memfd_create("stderr"), "rb") as stderr,
        ):
            streams = (stdin.fileno(), writer, stderr.fileno())
            actions = [(os.POSIX_SPAWN_DUP2, source, target) for target, source in enumerate(streams)]
            start = time.perf_counter()
            try:
                pid = os.posix_spawn(argv[0], argv, self.env, file_actions=actions)
            finally:
                os.close(writer)
            output = stdout.readall()
            status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            seconds = time.perf_counter() - start
            stderr.seek(0)
            done = Finished(seconds, output.decode(errors="replace"), stderr.read().decode(errors="replace"))
        if self.status not in (status, None):
            said = (done.stderr or done.stdout)[-1000:]
            raise Failed(f"`{shlex.join(argv)}` exited with {status}, not {self.status}: {said}")
        return done

    def seconds(self) -> float:
        return self.run().seconds

    def run_with_peak(self) -> tuple[Finished, int]:
        """Also gives the peak resident bytes, at the cost of one more process start.

        Linux counts a parent's memory in the peak of its child, so the parent must be a small
        program and not this interpreter.
        """
        with tempfile.NamedTemporaryFile() as report:
            wrapper: list[str | Path] = [program("time"), "--quiet", "--format=%M", f"--output={report.name}"]
            done = replace(self, argv=[*wrapper, *self.argv]).run()
            return done, int(report.read()) * 1024

    def peak(self) -> int:
        return self.run_with_peak()[1]
