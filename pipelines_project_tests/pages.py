"""The examples in the docs."""

import re
from pathlib import Path


def examples(page, language="python"):
    text = (Path(__file__).parents[1] / "docs" / page).read_text()
    return [code for named, code in re.findall(r"^```(\w*)\n(.*?)^```", text, re.M | re.S) if named == language]
