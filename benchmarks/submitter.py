"""Submit 20 short texts a second until standard input closes, and then delete them:  PORT TOKEN"""

import json
import random
import select
import sys
import time
from http.client import HTTPConnection

from benchmarks import corpus

PER_SECOND, CHARACTERS = 20, 300

connection, headers = HTTPConnection("127.0.0.1", int(sys.argv[1])), {"Authorization": f"Bearer {sys.argv[2]}"}
text, ids, started = (corpus.MANUAL / "library/stdtypes.rst.txt").read_text(), [], time.monotonic()


def call(method: str, path: str, body: dict | None = None) -> dict:
    connection.request(method, path, body and json.dumps(body), headers)
    return json.loads(connection.getresponse().read())


while not select.select([sys.stdin], [], [], max(0, started + len(ids) / PER_SECOND - time.monotonic()))[0]:
    content = f"Note {10**7 + len(ids)} {text[random.randrange(len(text) - CHARACTERS) :][:CHARACTERS]}"
    body = {"source_type": "text", "content": content, "acl": {"public_access": "reader"}}
    ids.append(call("POST", "/api/documents", body)["id"])
rate, waiting = len(ids) / (time.monotonic() - started), call("GET", "/api/documents?status=queued")["total"]
print(f"{rate:.1f} a second, {waiting} still queued")
for key in ids:
    call("DELETE", f"/api/documents/{key}?reason=benchmark")
