"""A tool that counts the words in a file."""

from dataclasses import dataclass
from typing import Annotated

from cofferdam import PluginError
from cofferdam.tool import Claim, Read, export_tools, tool


@dataclass
class Args:
    path: Annotated[str, "The file, relative to the workspace."]


def claims(args: Args) -> list[Claim]:
    return [Read(args.path)]


@tool(claims=claims, read_only=True)
def count_words(args: Args) -> str:
    """Counts the words in a text file."""
    try:
        with open(args.path, encoding="utf-8-sig", errors="replace") as file:
            words = sum(len(line.split()) for line in file)
    except FileNotFoundError:
        raise PluginError(f"{args.path} does not exist; check the path") from None
    return f"{args.path} has {words} words"


Tool = export_tools(count_words)
