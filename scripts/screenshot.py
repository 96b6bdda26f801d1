#!/usr/bin/env python3
"""Draws a terminal's screen as SVG.

Usage: tmux capture-pane -e -p -t PANE | scripts/screenshot.py [OUTPUT]

OUTPUT defaults to docs/chat.svg.
"""

from __future__ import annotations

import argparse
import re
import sys
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from html import escape
from itertools import islice
from pathlib import Path

CELL_WIDTH, LINE_HEIGHT, FONT_SIZE, MARGIN = 8.4, 19, 14, 16
BACKGROUND, FOREGROUND = "#16191f", "#d8dce3"
FONTS = "ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace"
PALETTE = (
    *("#3b4048", "#ef7078", "#8fcf7a", "#e6c47a", "#6cb0f0", "#c68ae0", "#5cc2cc", FOREGROUND),
    *("#7a818e", "#ff8f96", "#a9e695", "#ffdf96", "#8fc6ff", "#dca6f5", "#7fdde6", "#ffffff"),
)
STYLE_CODE = re.compile(r"\x1b\[([0-9;:]*)m")
# Links, and the control characters that XML cannot hold.
UNPRINTABLE = re.compile(r"\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|[\x00-\x1f\x7f]")


@dataclass(frozen=True)
class Style:
    """The look of a run of text. Backgrounds are not drawn."""

    colour: str = FOREGROUND
    bold: bool = False
    dim: bool = False
    italic: bool = False
    underline: bool = False

    def attributes(self) -> str:
        optional = (
            (self.bold, ' font-weight="bold"'),
            (self.dim, ' opacity="0.6"'),
            (self.italic, ' font-style="italic"'),
            (self.underline, ' text-decoration="underline"'),
        )
        return f'fill="{self.colour}"' + "".join(text for wanted, text in optional if wanted)


def extended_colour(codes: Iterator[int]) -> str:
    """Reads the rest of a 256-colour or true-colour code."""
    if next(codes, 5) == 2:
        channels = list(islice(codes, 3))
    elif (index := next(codes, 7)) < 16:
        return PALETTE[index]
    elif index >= 232:
        channels = [8 + 10 * (index - 232)] * 3
    else:
        levels = ((index - 16) // step % 6 for step in (36, 6, 1))
        channels = [55 + 40 * level if level else 0 for level in levels]
    return "#" + "".join(f"{channel:02x}" for channel in channels)


def restyle(style: Style, parameters: str) -> Style:
    """Applies the parameters of one style code."""
    codes = (int(part.partition(":")[0] or 0) for part in parameters.split(";"))
    for code in codes:
        if code == 0:
            style = Style()
        elif code in (1, 2):
            style = replace(style, bold=style.bold or code == 1, dim=style.dim or code == 2)
        elif code == 22:
            style = replace(style, bold=False, dim=False)
        elif code in (3, 23):
            style = replace(style, italic=code == 3)
        elif code in (4, 24):
            style = replace(style, underline=code == 4)
        elif 30 <= code <= 37 or 90 <= code <= 97:
            style = replace(style, colour=PALETTE[code % 10 + (8 if code >= 90 else 0)])
        elif code in (38, 39):
            style = replace(style, colour=extended_colour(codes) if code == 38 else FOREGROUND)
        elif code in (48, 58):
            extended_colour(codes)
    return style


def columns(text: str) -> int:
    """How many cells a terminal gives the text."""
    visible = (character for character in text if not unicodedata.combining(character))
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in visible)


def draw(capture: str) -> str:
    """The SVG for a captured screen. Each run is pinned to its cells, so any font lines up."""
    runs: list[str] = []
    style, widest, rows = Style(), 0, 0
    for row, line in enumerate(capture.split("\n"), start=1):
        column = 0
        for place, part in enumerate(STYLE_CODE.split(line)):
            if place % 2:
                style = restyle(style, part)
                continue
            text = UNPRINTABLE.sub("", part.expandtabs())
            if words := text.strip(" "):
                start, length = column + text.index(words), columns(words)
                # Browsers collapse ordinary spaces.
                content = escape(words).replace(" ", "\u00a0")
                runs.append(
                    f'<text x="{MARGIN + start * CELL_WIDTH:.1f}" y="{MARGIN + row * LINE_HEIGHT - 5}" '
                    f'textLength="{length * CELL_WIDTH:.1f}" {style.attributes()}>{content}</text>'
                )
                widest, rows = max(widest, start + length), row
            column += columns(text)
    if not runs:
        raise SystemExit("stdin holds no text; pipe `tmux capture-pane -e -p` into this script")
    width, height = round(2 * MARGIN + widest * CELL_WIDTH), 2 * MARGIN + rows * LINE_HEIGHT
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="{FONTS}" font-size="{FONT_SIZE}">'
    )
    background = f'<rect width="{width}" height="{height}" rx="8" fill="{BACKGROUND}"/>'
    return "\n".join([head, background, *runs, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    default = Path(__file__).resolve().parent.parent / "docs" / "chat.svg"
    parser.add_argument("output", nargs="?", type=Path, default=default)
    output: Path = parser.parse_args().output
    output.write_text(draw(sys.stdin.buffer.read().decode("utf-8", "replace")), encoding="utf-8")


if __name__ == "__main__":
    main()
