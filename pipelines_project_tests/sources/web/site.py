"""A small web site that tests edit, with ETags and conditional requests."""

from pathlib import Path

from pipelines_project.model.text import digest
from pipelines_project.sources import Context, connect
from pipelines_project.sources.testing import Replica
from pipelines_project.sources.web.settings import WebSettings

HTML = {"Content-Type": "text/html"}


def connector(**settings):
    defaults = {"type": "web", "allowHosts": ["127.0.0.1"], "requestsPerSecond": 100_000}
    return connect(WebSettings.model_validate(defaults | settings), Context(pipeline_key="site", root=Path()))


def html(*links, text=""):
    return (text + "".join(f'<a href="{link}">link</a>' for link in links)).encode()


def sitemap(entries, root="urlset", item="url"):
    items = "".join(
        f"<{item}><loc>\n {url} </loc>{f'<lastmod>{lastmod}</lastmod>' if lastmod else ''}</{item}>"
        for url, lastmod in entries.items()
    )
    return f'<?xml version="1.0"?><{root} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{items}</{root}>'.encode()


class FakeSite:
    def __init__(self, server):
        self.server, self.url, self.routes = server, server.url, server.routes
        self.settings = {"url": server.url}
        self.downloads = []
        self.replica = Replica(self.connector)

    def connector(self, **settings):
        return connector(**self.settings | settings)

    def put(self, path, body, headers=HTML):
        etag = f'"{digest(body)}"'

        def answer(request):
            if request.headers["If-None-Match"] == etag:
                return 304, {}, b""
            self.downloads.append(path)
            return 200, {"ETag": etag, **headers}, body

        self.routes[path] = answer

    def link(self, graph):
        for path, links in graph.items():
            self.put(path, html(*links.split(), text=path))

    def sync(self, sweep=True, **settings):
        """The paths that an index now holds."""
        self.settings |= settings
        self.replica.sync(sweep)
        return {url.removeprefix(self.url) for url in self.replica.contents}

    def visible(self):
        return {url.removeprefix(self.url) for url in self.replica.contents if self.replica.readers(url)}

    def reasons(self):
        return " ".join(gap.reason for gap in self.replica.gaps)
