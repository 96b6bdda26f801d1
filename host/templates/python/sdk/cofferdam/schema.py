"""Derives a JSON Schema from a type, and turns JSON that fits it into that type."""

from collections.abc import Callable
from dataclasses import MISSING, dataclass, fields, is_dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean"}


@dataclass(frozen=True)
class Shape:
    """A type's schema and its loader. The host checks each value before it is loaded."""

    schema: dict[str, Any]
    load: Callable[[Any], Any]


def shape_of(kind: Any) -> Shape:
    """Describes a dataclass, or one of the types that its fields may have."""
    origin, args = get_origin(kind), get_args(kind)
    if origin is Annotated:
        inner = shape_of(args[0])
        notes = " ".join(note for note in args[1:] if isinstance(note, str))
        return Shape(inner.schema | {"description": notes}, inner.load)
    if origin in (Union, UnionType) and len(args) == 2 and NoneType in args:
        return shape_of(args[0] if args[1] is NoneType else args[1])
    if origin is Literal:
        return Shape({"enum": list(args)}, lambda value: value)
    if origin is list:
        item = shape_of(args[0])
        return Shape(
            {"type": "array", "items": item.schema},
            lambda values: [item.load(value) for value in values],
        )
    if origin is dict and args[0] is str:
        item = shape_of(args[1])
        return Shape(
            {"type": "object", "additionalProperties": item.schema},
            lambda values: {key: item.load(value) for key, value in values.items()},
        )
    if kind in _SCALARS:
        return Shape({"type": _SCALARS[kind]}, kind)
    if isinstance(kind, type) and is_dataclass(kind):
        return _record(kind)
    raise TypeError(
        f"an argument cannot be a {kind!r}; use str, int, float, bool, Literal, list, "
        "dict with str keys, a dataclass, or one of them `| None`"
    )


def _record(kind: type) -> Shape:
    hints = get_type_hints(kind, include_extras=True)
    shapes = {field.name: shape_of(hints[field.name]) for field in fields(kind)}
    properties = {name: dict(shape.schema) for name, shape in shapes.items()}
    required = []
    for field in fields(kind):
        if field.default is MISSING and field.default_factory is MISSING:
            required.append(field.name)
        elif type(field.default) in _SCALARS:
            properties[field.name]["default"] = field.default

    def load(values: dict[str, Any]) -> Any:
        given = (name for name in shapes if values.get(name) is not None)
        return kind(**{name: shapes[name].load(values[name]) for name in given})

    return Shape({"type": "object", "properties": properties, "required": required}, load)
