"""Write cofferdam plugins in Python: see `tool`, `transformer` and `distiller`."""

import importlib

from wit_world.imports import settings

# Python loads these on first use, when a component can no longer import anything.
for _module in ("traceback", "_strptime", "unicodedata"):
    importlib.import_module(_module)
for _codec in ("ascii", "cp1252", "latin_1", "utf_8_sig", "utf_16", "utf_16_be", "utf_16_le"):
    importlib.import_module(f"encodings.{_codec}")


class PluginError(Exception):
    """A failure to report in words. Other exceptions are crashes, shown with their traceback."""


def setting(key: str) -> str | None:
    """Returns one of the user's settings for this plugin."""
    return settings.get(key)
