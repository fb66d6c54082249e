"""Draw the rows that benchmarks.sync printed:  python -m benchmarks.chart ROWS.jsonl > chart.svg"""

import json
import sys
from pathlib import Path

BAR, LEFT, WIDTH = 16, 110, 420

groups: dict[str, dict[str, float]] = {}
for row in map(json.loads, Path(sys.argv[1]).read_text().splitlines()):
    if not row["tool"].startswith(("pipelines-", "embedding-")):
        groups.setdefault(f"{row['workload']}: {row['step']}", {})[row["tool"]] = row["seconds"]

shapes, y = [], 4
for title, seconds in groups.items():
    if len(seconds) > 1:
        shapes.append(f'<text x="8" y="{(y := y + BAR + 6)}" font-weight="bold">{title}</text>')
        for tool, took in seconds.items():
            y, length = y + BAR, WIDTH * took / max(seconds.values())
            colour = "#4f43dd" if tool == "pipelines" else "#b5b8c2"
            shapes.append(
                f'<text x="8" y="{y}">{tool}</text><text x="{LEFT + length + 6:.0f}" y="{y}">{took:.1f} s</text>'
            )
            shapes.append(f'<rect x="{LEFT}" y="{y - 11}" width="{length:.0f}" height="12" fill="{colour}"/>')
print(f'<svg xmlns="http://www.w3.org/2000/svg" width="600" height="{y + 12}" font-family="sans-serif" font-size="12">')
print('<rect width="100%" height="100%" fill="white"/>', *shapes, "</svg>", sep="\n")
