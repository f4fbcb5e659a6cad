#!/usr/bin/env python3
"""Turns what `make demo` printed, on standard input, into an SVG of a terminal."""

import sys
from html import escape

LINE = 19
MARGIN = 18
COLOURS = {"✗": "#ff7b72", "✓": "#7ee787", "SUCCESS": "#7ee787", "Waiting": "#e3b341"}


def main() -> None:
    lines = ["$ make demo", *sys.stdin.read().splitlines()]
    rows = []
    colour = ""
    for number, line in enumerate(lines, start=1):
        # A wrapped line has no time in its margin, and keeps the colour of the one above.
        if line[:8].strip():
            colour = next((it for mark, it in COLOURS.items() if mark in line), "#c9d1d9")
        weight = "normal" if line.startswith(" ") else "bold"
        place = f'x="{MARGIN}" y="{MARGIN // 2 + number * LINE}"'
        text = escape(line).replace(" ", "\N{NO-BREAK SPACE}")
        rows.append(f'<text {place} fill="{colour}" font-weight="{weight}">{text}</text>')
    width, height = 2 * MARGIN + 8 * max(map(len, lines)), 2 * MARGIN + LINE * len(lines)
    print(
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}"'
        ' font-family="Menlo, Consolas, DejaVu Sans Mono, monospace" font-size="13">',
        '<rect width="100%" height="100%" rx="8" fill="#0d1117"/>',
        *rows,
        "</svg>",
        sep="\n",
    )


if __name__ == "__main__":
    main()
