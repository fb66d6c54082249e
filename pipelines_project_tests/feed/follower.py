"""A program that keeps a copy by following the feed."""

from copy import deepcopy

from pipelines_project import feed


class Follower:
    def __init__(self, site):
        self.store, self.site, self.cursor, self.documents = site.store, site, None, {}

    def step(self, limit=feed.DEFAULT_PAGE, settings=None):
        page = feed.as_json(feed.read(self.store, settings or self.site.settings, self.cursor, limit))
        for change in page["changes"]:
            key = change["document_id"]
            if change["op"] == "delete":
                self.documents.pop(key, None)
            else:
                before = self.documents[key] if change["op"] == "access" else {}
                self.documents[key] = before | change | {"op": "upsert"}
        self.cursor = page["cursor"]
        return page

    def catch_up(self, limit=feed.DEFAULT_PAGE):
        changes, page = [], {"has_more": True}
        while page["has_more"]:
            changes += (page := self.step(limit))["changes"]
        return changes

    def fork(self):
        other = Follower(self.site)
        other.cursor, other.documents = self.cursor, deepcopy(self.documents)
        return other

    @property
    def texts(self):
        return {each["source_record_id"]: each["chunks"][0]["content"] for each in self.documents.values()}
