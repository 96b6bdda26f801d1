"""Commands that a call claimed with `Run`."""

from dataclasses import dataclass

from cofferdam.failures import from_host
from wit_world.imports import process


@dataclass(frozen=True)
class Finished:
    """The first 4 MiB of a command's output, and its exit code, which is `None` after a timeout."""

    output: str
    exit_code: int | None


def run(line: str, timeout_seconds: int | None = None) -> Finished:
    finished = from_host(lambda: process.run(line, timeout_seconds))
    with finished.output as spool:
        return Finished(spool.head(4 << 20), finished.exit_code)
