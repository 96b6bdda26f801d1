"""Write cofferdam plugins in Python: see `tool`, `transformer` and `distiller`.

A tool can also use `http`, `state` and `process`.
"""

from wit_world.imports import log as _log
from wit_world.imports import settings


class PluginError(Exception):
    """A failure to report in words. Other exceptions are shown with their traceback."""


def setting(key: str) -> str | None:
    """Returns one of the user's settings for this plugin."""
    return settings.get(key)


def log(text: str) -> None:
    """Writes a line for `plugin test` and `plugin log`, as `print` does."""
    _log.write(text)
