"""Sync a bucket of small objects over a slow link, beside a serial boto3 loop that makes the same calls.

python benchmarks/s3.py [--objects 5000] [--delay-ms 20]
"""

import argparse
import asyncio
import json
import multiprocessing
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from urllib.parse import parse_qsl
from urllib.request import urlopen

import boto3

BUCKET, KEY_ID, SECRET = "notes", "benchmark", "benchmark"
ACL = (
    "<AccessControlPolicy><Owner><ID>owner</ID></Owner><AccessControlList><Grant>"
    '<Grantee xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:type="CanonicalUser"><ID>owner</ID></Grantee>'
    "<Permission>FULL_CONTROL</Permission></Grant></AccessControlList></AccessControlPolicy>"
)
TAGS = "<Tagging><TagSet><Tag><Key>kind</Key><Value>note</Value></Tag></TagSet></Tagging>"
HEADERS = 'ETag: "1"\r\nLast-Modified: Mon, 01 Jan 2024 00:00:00 GMT\r\nContent-Type: text/plain'


def note(key: str) -> str:
    return f"The minutes in {key} record what the team decided, and who will do it by when.\n" * 12


class FakeS3:
    """Answers just the calls that are made here, cheaply enough to leave the cores to its clients."""

    def __init__(self, objects: int, delay: float) -> None:
        self.keys = [f"{number // 500:03}/{number:07}.txt" for number in range(objects)]
        self.delay = delay
        self.calls: Counter[str] = Counter()

    def run(self, listener: socket.socket) -> None:
        async def serve() -> None:
            await (await asyncio.start_server(self.converse, sock=listener)).serve_forever()

        asyncio.run(serve())

    async def converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                method, target, _ = (await reader.readuntil(b"\r\n\r\n")).decode().split(" ", 2)
                await asyncio.sleep(self.delay)
                body = self.answer(target)
                head = f"HTTP/1.1 200 OK\r\n{HEADERS}\r\nContent-Length: {len(body)}\r\n\r\n"
                writer.write((head if method == "HEAD" else head + body).encode())
        except asyncio.IncompleteReadError, ConnectionError:
            writer.close()

    def answer(self, target: str) -> str:
        path, _, query = target.partition("?")
        if path == "/calls":
            calls, self.calls = self.calls, Counter()
            return json.dumps(calls)
        kind = "list" if "list-type" in query else query or "content"
        self.calls[kind] += 1
        if kind == "list":
            return self.page(int(dict(parse_qsl(query)).get("continuation-token", 0)))
        return {"acl": ACL, "tagging": TAGS}.get(kind) or note(path.removeprefix(f"/{BUCKET}/"))

    def page(self, start: int) -> str:
        end = start + 1000
        more = f"<IsTruncated>true</IsTruncated><NextContinuationToken>{end}</NextContinuationToken>"
        entries = "".join(
            f'<Contents><Key>{key}</Key><ETag>"1"</ETag><Size>{len(note(key))}</Size>'
            "<LastModified>2024-01-01T00:00:00.000Z</LastModified></Contents>"
            for key in self.keys[start:end]
        )
        return f"<ListBucketResult>{more if end < len(self.keys) else ''}{entries}</ListBucketResult>"


def serial_loop(url: str) -> int:
    s3 = boto3.client("s3", "us-east-1", endpoint_url=url, aws_access_key_id=KEY_ID, aws_secret_access_key=SECRET)
    done = 0
    for page in s3.get_paginator("list_objects_v2").paginate(Bucket=BUCKET):
        for entry in page["Contents"]:
            s3.get_object_acl(Bucket=BUCKET, Key=entry["Key"])
            s3.get_object_tagging(Bucket=BUCKET, Key=entry["Key"])
            s3.get_object(Bucket=BUCKET, Key=entry["Key"])["Body"].read()
            done += 1
    return done


def sync(folder: str, counter: str) -> int:
    command = [Path(sys.executable).with_name("pipelines"), "sync", "--json"]
    [run] = json.loads(subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=True).stdout)["runs"]
    return int(run[counter])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--objects", type=int, default=5000)
    parser.add_argument("--delay-ms", type=float, default=20)
    arguments = parser.parse_args()
    listener = socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    fake = FakeS3(arguments.objects, arguments.delay_ms / 1000)
    multiprocessing.get_context("fork").Process(target=fake.run, args=[listener], daemon=True).start()

    def measure(name: str, work: Callable[[], int]) -> float:
        start = time.perf_counter()
        done = work()
        seconds = time.perf_counter() - start
        if done != arguments.objects:
            sys.exit(f"{name} handled {done} of {arguments.objects} objects")
        with urlopen(f"{url}/calls") as calls:
            print(f"{name:<18} {seconds:7.1f} s   requests: {calls.read().decode()}", flush=True)
        return seconds

    with tempfile.TemporaryDirectory() as folder:
        source = {"type": "s3", "bucket": BUCKET, "endpointUrl": url, "accessKeyId": KEY_ID, "secretAccessKey": SECRET}
        config = {"embedding": {"provider": "none"}, "pipelines": {"notes": {"source": source}}}
        Path(folder, "agent.yaml").write_text(json.dumps(config))
        first = measure("first sync", lambda: sync(folder, "records_processed"))
        measure("no-change sync", lambda: sync(folder, "records_skipped"))
    serial = measure("serial boto3 loop", lambda: serial_loop(url))
    print(f"The first sync, start-up and indexing included, is {serial / first:.1f}x as fast as the loop.")


if __name__ == "__main__":
    main()
