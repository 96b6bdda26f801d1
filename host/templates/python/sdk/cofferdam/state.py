"""The plugin's private store. It needs the claim `StateRead`, or `StateWrite` to change it."""

from cofferdam.failures import from_host
from wit_world.imports import state


def get(key: str) -> bytes | None:
    return from_host(lambda: state.get(key))


def set(key: str, value: bytes) -> None:
    from_host(lambda: state.set(key, value))


def delete(key: str) -> None:
    from_host(lambda: state.delete(key))


def keys() -> list[str]:
    return from_host(state.keys)
