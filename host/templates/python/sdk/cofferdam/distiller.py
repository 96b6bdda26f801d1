"""Distillers: turn a closing chat into a digest."""

from collections.abc import Callable
from dataclasses import dataclass

from cofferdam import modules
from cofferdam.failures import from_host, reporting
from wit_world.exports import distiller
from wit_world.imports import model, types

Draft = distiller.Draft
Message = types.Message
Role = types.Role


@dataclass(frozen=True)
class Chat:
    """A chat that is being closed, for the `reason` "user", "idle" or "agent".

    When `remember` is false, only the draft's summary is used.
    """

    name: str
    transcript: list[Message]
    reason: str
    remember: bool


def complete(instructions: str, prompt: str, max_tokens: int) -> str:
    """Asks the user's model. This needs the `model` grant."""
    return from_host(lambda: model.complete(instructions, prompt, max_tokens))


def export_distiller(distill: Callable[[Chat], Draft]) -> type:
    """Exports a distiller. Assign the result to `Distiller` in `plugin.py`."""
    modules.embed()

    class Exports:
        def distill(self, chat: types.Chat) -> Draft:
            given = Chat(chat.name(), chat.transcript(), chat.reason(), chat.remember())
            return reporting(lambda: distill(given))

    return Exports
