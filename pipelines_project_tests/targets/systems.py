"""The systems that hold a copy, as another application would use them."""

from contextlib import closing
from uuid import uuid4

from pipelines_project.targets import Target
from pipelines_project.targets.catching_up import catch_up


class System:
    def join(self, site):
        self.site = site
        site.configure(targets={"copy": self.settings})
        return self

    def catch_up(self, **options):
        return catch_up(self.site.store, self.site.settings, "copy", **options)

    def texts(self, where=None):
        return sorted(each["content"] for each in self.points(where))


class OpenSearch(System):
    def __init__(self, http):
        self.http, self.index = http, uuid4().hex
        self.settings = {"type": "opensearch", "url": str(http.base_url), "index": self.index}

    def points(self, where=None):
        body = {"size": 1000, "query": where or {"match_all": {}}}
        found = self.http.post(f"/{self.index}/_search", json=body).raise_for_status().json()
        return [each["_source"] for each in found["hits"]["hits"]]

    def add(self, fields):
        self.http.post(f"/{self.index}/_doc?refresh=true", json=fields).raise_for_status()

    def drop(self):
        self.http.delete(f"/{self.index}").raise_for_status()


class Qdrant(System):
    def __init__(self, folder):
        self.settings = {"type": "qdrant", "path": str(folder)}

    def client(self):
        from qdrant_client import QdrantClient

        return closing(QdrantClient(path=self.settings["path"]))

    def points(self, where=None):
        with self.client() as client:
            return [each.payload for each in client.scroll("pipelines", where, limit=1000)[0]]

    def add(self, fields):
        from qdrant_client import models

        with self.client() as client:
            if not client.collection_exists("pipelines"):
                client.create_collection("pipelines", models.VectorParams(size=2, distance="Dot"))
            client.upsert("pipelines", [models.PointStruct(id=str(uuid4()), vector=[1, 0], payload=fields)])

    def drop(self):
        with self.client() as client:
            client.delete_collection("pipelines")


class Memory(System):
    current = None

    def __init__(self):
        self.settings = {"type": "python", "class": f"{__name__}:MemoryTarget", "options": {"key": "target-secret"}}
        self.held, self.calls = {}, []
        self.before = lambda method: None
        Memory.current = self

    def points(self, where=None):
        return [each for each in self.held.values() if where is None or where.admits(each)]

    def add(self, fields):
        self.held[uuid4()] = fields

    def drop(self):
        self.held.clear()


class MemoryTarget(Target):
    def _system(self, method):
        Memory.current.before(method)
        Memory.current.calls.append(method)
        return Memory.current

    def write(self, points):
        for point in points:
            self._system("write").held[point.id] = point.fields

    def update(self, where, fields):
        for each in self._system("update").points(where):
            each.update(fields.get(each["pipelines_document"], {}))

    def delete(self, where):
        system = self._system("delete")
        system.held = {key: each for key, each in system.held.items() if not where.admits(each)}

    def count(self, where):
        return len(Memory.current.points(where))
