# SPDX-License-Identifier: GPL-2.0
"""Work for python3: imports, regular expressions, JSON and sorting."""

import json
import re

rows = [{"id": n, "name": f"item {n * 7919 % 1000}", "tags": [n % 3, [n % 5]]} for n in range(200)]
for width in range(1, 4):
    text = json.dumps(rows, indent=width if width == 1 else None)
    names = re.sub(rf"item (\d{{{width}}})\b", lambda match: match[1][::-1], text)
    print(sorted(json.loads(names), key=lambda row: (row["name"], -row["id"]))[0])
