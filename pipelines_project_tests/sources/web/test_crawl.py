from email.utils import formatdate
from itertools import count

import pytest

from pipelines_project.model.errors import ConfigError, RecordError, UnavailableError
from pipelines_project.sources import Page
from pipelines_project.sources.web.scope import Scope, canonical
from pipelines_project_tests.net.server import redirect
from pipelines_project_tests.sources.web.site import HTML, connector, html

TREE = {"/": "hub other", "/hub": "leaf", "/leaf": "", "/other": ""}


def test_each_page_has_one_id():
    spellings = ["HTTP://Example.com:80/a/../b%7e%c3%a9#top", " /b~é?utm_source=x", "//ann:pw@example.com/%62~é?"]
    assert {canonical(link, "http://example.com/") for link in spellings} == {"http://example.com/b~%C3%A9"}
    assert canonical("/a/%2e%2e/b%2Fc?x=1", "https://example.com") == "https://example.com/b%2Fc?x=1"
    assert canonical("https://example.com") == "https://example.com/"
    assert {canonical(link, "http://a.test/") for link in ["mailto:a@b", "javascript:x", "//[", "a" * 3000]} == {None}


def test_the_site_is_the_host_and_its_subdomains():
    scope = Scope(connector(url="https://www.example.com/", hosts=["cdn.test"]).settings)
    hosts = ["example.com", "docs.example.com", "cdn.test", "notexample.com", "example.com.test", "example.com:81"]
    assert [scope.on_site(f"https://{host}/") for host in hosts] == [True] * 3 + [False] * 3


def test_links_are_found_as_a_browser_would(site):
    start = '<base href="/d/"><A HREF=a?x=1&amp;y=2></A><iframe src=b></iframe><!-- <a href=no> --><a href>'
    site.put("/", (start + '<meta http-equiv="Refresh" content="0; URL=c"><a href="é">').encode())
    site.put("/d/b", '<meta charset="windows-1252"><a href="ü">'.encode("cp1252"))
    site.put("/d/c", '<a href="wide">'.encode("utf-16"))
    site.link(dict.fromkeys(["/d/a?x=1&y=2", "/d/%C3%A9", "/d/%C3%BC", "/d/wide", "/d/no"], ""))
    assert site.sync() == set(site.routes) - {"/d/no"}


def test_names_carry_the_extension_of_the_bytes_and_media_is_counted(site):
    site.link({"/": "page.php report get?id=1 notes.md logo.png photo", "/page.php": ""})
    site.put("/report", b"%PDF", {"Content-Type": "application/pdf"})
    site.put("/get?id=1", b"PK", {"Content-Disposition": 'attachment; filename="../Plan.docx"'})
    site.put("/notes.md", b"# Notes", {"Content-Type": "text/plain"})
    site.put("/photo", b"...", {"Content-Type": "image/webp"})
    pages = [page for page in site.connector().list(None, True) if isinstance(page, Page)]
    names = {record.name for page in pages for record in page.records}
    assert names == {"index.html", "page.php.html", "report.pdf", "Plan.docx", "notes.md"}
    assert sum(page.passed_over for page in pages) == 2
    assert "/logo.png" not in site.server.paths()


def test_links_and_redirects_stay_in_scope(site, serve):
    elsewhere = serve()
    site.link({"/": f"{elsewhere.url} away sneak a?print=1 private/a a", "/a": "", "/a?print=1": "", "/private/a": ""})
    site.routes |= {"/away": redirect(elsewhere.url, 301), "/sneak": redirect("/%70rivate/a", 301)}
    assert site.sync(excludeUrls=[r".*print=1"], exclude=["private/"]) == {"/", "/a"}
    assert elsewhere.requests == []
    assert not {"/a?print=1", "/private/a"} & set(site.server.paths())
    assert site.connector().fetch(f"{elsewhere.url}/") is None


def test_the_start_page_may_redirect_and_lie_outside_include_urls(site):
    site.link({"/en/": "a /fr/a", "/en/a": "", "/fr/a": ""})
    site.routes["/"] = redirect("/en/")
    assert site.sync(includeUrls=[".*/en/.+"]) == {"/en/a"}
    assert site.replica.gaps == []


def test_a_page_that_is_named_as_a_script_or_a_source_leads_on(site):
    site.link({"/": "index.php readme.md", "/index.php": "en/a", "/readme.md": "en/b", "/en/a": "", "/en/b": ""})
    assert site.sync(include=["en/"]) == {"/en/a", "/en/b"}


def test_an_unchanged_page_is_not_downloaded_and_its_links_still_lead_on(site):
    site.link(TREE)
    site.sync()
    site.downloads.clear()
    site.link({"/leaf": "new", "/new": ""})
    assert site.sync() == {*TREE, "/new"}
    assert set(site.downloads) == {"/leaf", "/new"}


def test_last_modified_serves_when_there_is_no_etag(site):
    date = formatdate(1e9, usegmt=True)
    site.routes["/"] = (200, HTML | {"Last-Modified": date}, b"Text")
    site.sync()
    site.routes["/"] = lambda request: (304 if request.headers["If-Modified-Since"] == date else 400, {}, b"")
    assert site.sync() == {"/"}
    assert site.replica.records[f"{site.url}/"].watermark == date


@pytest.mark.parametrize("is_dated", [True, False])
def test_a_generated_page_changes_only_with_its_text(site, is_dated):
    seconds, watermarks = count(4_000_000_000), []
    for text in (b"One", b"One", b"Two"):
        site.routes["/"] = lambda _, text=text: (200, {"Last-Modified": formatdate(next(seconds)) * is_dated}, text)
        site.sync()
        watermarks.append(site.replica.records[f"{site.url}/"].watermark)
    assert watermarks[0] == watermarks[1] != watermarks[2]


@pytest.mark.parametrize("failure", [(503, {}, b""), (400, {}, b""), lambda _: iter([])])
def test_a_failing_page_stays_with_those_behind_it_while_deletions_elsewhere_go_on(public_site, failure):
    site = public_site
    site.link(TREE)
    site.sync()
    site.routes["/hub"] = failure
    site.link({"/": "hub"})
    for _ in range(2):
        assert site.sync() == site.visible() == {"/", "/hub", "/leaf"}
        assert "/hub" in site.reasons()


def test_a_new_page_that_fails_may_be_the_way_to_any_other(site):
    site.link(TREE)
    site.sync()
    site.routes |= {"/hub": redirect("/moved", 301), "/moved": (503, {}, b"")}
    assert site.sync() == {"/", "/leaf", "/other"}


@pytest.mark.parametrize("status", [404, 410])
def test_a_missing_page_is_deleted_with_what_only_it_linked_to(site, status):
    site.link(TREE)
    site.sync()
    site.routes["/hub"] = (status, {}, b"")
    assert site.sync() == {"/", "/other"}


@pytest.mark.parametrize("cap", [{"maxPages": 3}, {"maxDepth": 1}])
def test_pages_past_a_cap_are_reported_kept_and_still_checked(public_site, cap):
    site = public_site
    site.link(TREE | {"/hub": "leaf locked gone", "/locked": "", "/gone": ""})
    site.sync()
    site.routes |= {"/locked": (401, {}, b""), "/gone": (404, {}, b"")}
    assert site.sync(**cap) == {*TREE, "/locked"}
    assert site.visible() == set(TREE)
    assert f"raise `{next(iter(cap))}`" in site.reasons()


def test_an_endless_site_stops_at_the_cap(site):
    site.server.default = lambda request: (200, HTML, html(request.path + "a", request.path + "b"))
    assert len(site.sync(maxPages=20, maxDepth=1000)) == 20


def test_a_file_past_the_size_limit_fails_alone(site):
    site.link({"/": "big.pdf"})
    site.put("/big.pdf", bytes(2000), {"Content-Type": "application/pdf"})
    assert site.sync(maxPageBytes=1000) == {"/"}
    assert site.replica.failed == {f"{site.url}/big.pdf"}


@pytest.mark.parametrize("status", [400, 404, 503])
def test_a_site_that_fails_everywhere_fails_the_listing_and_deletes_nothing(site, status):
    site.link(TREE)
    site.sync()
    site.routes.clear()
    site.server.default = (status, {}, b"")
    with pytest.raises(UnavailableError, match=f"answers {status}"):
        site.sync()
    assert len(site.replica.contents) == len(TREE)


def test_fetch_tells_a_broken_page_from_a_site_that_is_down(site):
    site.link(TREE)
    site.routes["/hub"] = (503, {}, b"")
    with pytest.raises(RecordError, match="503"):
        site.connector().fetch(f"{site.url}/hub")
    site.routes["/"] = (503, {}, b"")
    with pytest.raises(UnavailableError, match="down"):
        site.connector().fetch(f"{site.url}/hub")


def test_robots_rules_and_tags_are_obeyed_unless_turned_off(site):
    site.link({"/": "a.x.html p/no p/yes quiet dead-end", "/a.x.html": "", "/p/no": "", "/p/yes": ""})
    site.link({"/found": "", "/lost": ""})
    site.put("/quiet", html("found", text='<meta name="ROBOTS" content="NoIndex, follow">'))
    site.put("/dead-end", html("lost"), HTML | {"X-Robots-Tag": "nofollow"})
    pages = set(site.routes)
    site.routes["/robots.txt"] = (200, {}, b"\xef\xbb\xbfUser-agent: *\nDisallow: /p/\nAllow: /p/yes\nDisallow: /*.x.*")
    assert site.sync() == {"/", "/p/yes", "/found", "/dead-end"}
    assert not {"/a.x.html", "/p/no"} & set(site.server.paths())
    assert site.connector().fetch(f"{site.url}/p/no") is None
    assert site.sync(obeyRobots=False) == pages


@pytest.mark.parametrize(
    "robots, message",
    [
        ((503, {}, b""), "robots.txt answers 503"),
        ((200, {}, b"User-agent: pipelines\nDisallow: /"), "obeyRobots"),
        ((200, {}, b"User-agent: *\nCrawl-delay: 9999"), "9999 seconds"),
    ],
)
def test_robots_txt_can_close_the_site(site, robots, message):
    site.link(TREE)
    site.routes["/robots.txt"] = robots
    with pytest.raises(UnavailableError, match=message):
        site.sync()
    assert not set(TREE) & set(site.server.paths())


@pytest.mark.parametrize("rate, robots", [(10, b""), (1000, b"User-agent: *\nCrawl-delay: 0.1")])
def test_requests_are_paced(site, rate, robots):
    site.link(TREE)
    site.routes["/robots.txt"] = (200, {}, robots)
    list(site.connector(mode="crawl", requestsPerSecond=rate).list(None, True))
    assert site.server.requests[-1].time - site.server.requests[0].time >= 0.3


def test_a_private_address_needs_allow_hosts(site):
    with pytest.raises(ConfigError, match="allowHosts"):
        site.sync(allowHosts=[])
    assert site.server.requests == []
