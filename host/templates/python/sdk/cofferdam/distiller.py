"""Distillers: turn a closing chat into a digest."""

from collections.abc import Callable
from dataclasses import dataclass

from cofferdam import PluginError
from componentize_py_types import Err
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
    try:
        return model.complete(instructions, prompt, max_tokens)
    except Err as error:
        raise PluginError(error.value) from None


def export_distiller(distill: Callable[[Chat], Draft]) -> type:
    """Exports a distiller. Assign the result to `Distiller` in `plugin.py`."""

    class Exports:
        def distill(self, chat: types.Chat) -> Draft:
            try:
                return distill(Chat(chat.name(), chat.transcript(), chat.reason(), chat.remember()))
            except PluginError as error:
                raise Err(str(error)) from None

    return Exports
