"""Runs a `pipelines` command for each line of input, with whichever code comes first on the path."""

import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout

from pipelines_project import cli

if __name__ == "__main__":
    for line in sys.stdin:
        sys.argv, code = ["pipelines", *json.loads(line)], 0
        with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
            try:
                cli.main()
            except SystemExit as stop:
                code = stop.code or 0
        print(json.dumps([code, out.getvalue(), err.getvalue()]), flush=True)
