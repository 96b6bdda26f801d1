"""Transformers: rank an output, then plan its shorter form."""

import os
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import TypeVar

from cofferdam import modules
from cofferdam.failures import reporting
from componentize_py_types import Err
from wit_world.exports.transformer import Piece, Piece_Keep, Piece_Say
from wit_world.imports import types

_Result = TypeVar("_Result")

Plan = Iterable[int | str]
"""In order: the index of each line to keep, and words to add, which need the `rewrite` grant."""


@dataclass(frozen=True)
class Origin:
    """Where an output came from."""

    tool: str
    command: str | None
    exit_code: int | None
    critical_lines: tuple[int, ...] = ()
    """The indexes of the lines that the host marks as critical. Empty in `rank`."""


def export_transformer(
    rank: Callable[[list[str], Origin], int],
    plan: Callable[[list[str], Origin, int], Plan | None],
) -> type:
    """Exports a transformer. Assign the result to `Transformer` in `plugin.py`.

    `rank` gets the lines of a sample: 0 declines, the highest rank plans first, and 255 ends the
    search. `plan` gets every line and a budget in bytes; `None` declines.
    """
    modules.embed()

    class Exports:
        def rank(self, sample: str, origin: types.Origin) -> int:
            return _or_exit(lambda: max(0, min(255, rank(_lines(sample), _origin(origin)))))

        def plan(self, text: str, origin: types.Origin, budget: int) -> list[Piece] | None:
            critical = tuple(number - 1 for number in origin.critical_lines())
            known = replace(_origin(origin), critical_lines=critical)
            return _or_exit(lambda: _pieces(plan(_lines(text), known, budget)))

    return Exports


def _or_exit(work: Callable[[], _Result]) -> _Result:
    # A transformer has no error to return, so it prints its failure and ends.
    try:
        return reporting(work)
    except Err as error:
        print(error.value, file=sys.stderr, flush=True)
        os._exit(1)


def _lines(text: str) -> list[str]:
    # `splitlines` also breaks at form feeds and the like, so its numbers would not be the host's.
    return [line.removesuffix("\r") for line in text.removesuffix("\n").split("\n")] if text else []


def _origin(origin: types.Origin) -> Origin:
    return Origin(origin.tool(), origin.command(), origin.exit_code())


def _pieces(steps: Plan | None) -> list[Piece] | None:
    if steps is None:
        return None
    pieces: list[Piece] = []
    for step in steps:
        previous = pieces[-1] if pieces else None
        if isinstance(step, str):
            pieces.append(Piece_Say(step))
        elif isinstance(previous, Piece_Keep) and previous.value.last == step:
            previous.value.last = step + 1
        else:
            pieces.append(Piece_Keep(types.LineRange(step + 1, step + 1)))
    return pieces
