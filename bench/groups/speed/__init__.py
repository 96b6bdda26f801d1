"""What the sandbox costs, beside native programs that do the same work."""

from collections.abc import Iterator

from groups.speed import calls, chat, load, shaping
from harness.bench import Bench
from harness.figures import Comparison, compare
from harness.outcome import Missing

ROWS = [
    calls.warm_read,
    calls.over_mcp,
    calls.whole_process,
    chat.ready,
    calls.first_command,
    calls.search,
    shaping.in_process,
    shaping.whole_process,
    shaping.exec_true,
    load.two_cores,
    load.scheduling,
    load.long_session,
    load.many_calls,
]


def measure(bench: Bench) -> None:
    missing = []

    def rows() -> Iterator[Comparison]:
        for row in ROWS:
            try:
                yield from row(bench)
            except Missing as cause:
                missing.append(f"\nNot measured: {row.__doc__} Cause: {cause}.")

    compare(rows())
    for note in missing:
        print(note)
