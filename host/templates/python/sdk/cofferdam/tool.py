"""Tools: a dataclass of arguments, its claims and a function.

`open()` works within the claims. So do `cofferdam.http`, `state` and `process`. The rest of the
contract is in `wit_world.imports`.
"""

import inspect
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, is_dataclass
from typing import Any, TypeVar, get_type_hints

from cofferdam import http, modules, process, state
from cofferdam.failures import reporting
from cofferdam.schema import shape_of
from componentize_py_types import Err
from wit_world.exports.tool import Body_Text, Output, Spec
from wit_world.imports import types

__all__ = [
    "Claim",
    "Command",
    "Definition",
    "Exclusive",
    "NetRead",
    "NetWrite",
    "Read",
    "ReadTree",
    "Run",
    "StateRead",
    "StateWrite",
    "Verbatim",
    "Write",
    "WriteTree",
    "export_tools",
    "http",
    "process",
    "state",
    "tool",
]

Claim = types.Claim
Read = types.Claim_Read
Write = types.Claim_Write
ReadTree = types.Claim_ReadTree
WriteTree = types.Claim_WriteTree
NetRead = types.Claim_NetRead
NetWrite = types.Claim_NetWrite
StateRead = types.Claim_StateRead
StateWrite = types.Claim_StateWrite
Run = types.Claim_Run
Command = types.Command
Exclusive = types.Claim_Exclusive

_Args = TypeVar("_Args")
_Result = TypeVar("_Result")


class Verbatim(str):
    """Text that the model must see exactly. The host may shorten a plain `str`."""


@dataclass(frozen=True)
class Definition:
    """What `@tool` makes of a function."""

    spec: Spec
    load: Callable[[Any], Any]
    claims: Callable[[Any], Iterable[Claim]]
    call: Callable[[Any], str]


def tool(
    *, claims: Callable[[_Args], Iterable[Claim]], read_only: bool = False
) -> Callable[[Callable[[_Args], str]], Definition]:
    """Makes a tool of a function that takes one dataclass.

    The model sees the function's name, its docstring and the fields' `Annotated` notes.
    `claims` names everything that a call will touch.
    """

    def define(call: Callable[[_Args], str]) -> Definition:
        name = call.__name__
        kinds = [kind for key, kind in get_type_hints(call).items() if key != "return"]
        if len(kinds) != 1 or not is_dataclass(kinds[0]):
            raise TypeError(f"`{name}` must take one argument, annotated with a dataclass")
        shape = shape_of(kinds[0])
        spec = Spec(name, inspect.getdoc(call) or "", json.dumps(shape.schema), read_only)
        return Definition(spec, shape.load, claims, call)

    return define


def export_tools(*tools: Definition) -> type:
    """Exports tools. Assign the result to `Tool` in `plugin.py`."""
    modules.embed()
    by_name = {definition.spec.name: definition for definition in tools}

    def run(name: str, args: str, step: Callable[[Definition, Any], _Result]) -> _Result:
        if name not in by_name:
            raise Err(f"this plugin has no tool `{name}`")
        return reporting(lambda: step(by_name[name], by_name[name].load(json.loads(args))))

    class Exports:
        def describe(self) -> list[Spec]:
            return [definition.spec for definition in tools]

        def claims(self, name: str, args: str) -> list[Claim]:
            return run(name, args, lambda definition, value: list(definition.claims(value)))

        def call(self, name: str, args: str) -> Output:
            text = run(name, args, lambda definition, value: definition.call(value))
            return Output(Body_Text(text), False, None, None, isinstance(text, Verbatim))

    return Exports
