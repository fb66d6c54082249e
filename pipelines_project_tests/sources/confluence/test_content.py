from contextlib import closing

import pytest
from pydantic import ValidationError

from pipelines_project.extraction.readers.html import to_markdown
from pipelines_project.model.errors import ConfigError, RecordError, UnavailableError, describe
from pipelines_project.sources.confluence.settings import ConfluenceSettings
from pipelines_project.sources.confluence.storage import to_html
from pipelines_project.sources.testing import Replica
from pipelines_project_tests.sources.confluence.fake import OWNER, TOKEN
from pipelines_project_tests.sources.helpers import pages, records


def synced(wiki, **settings):
    replica = Replica(lambda: wiki.open(**settings))
    replica.sync()
    return replica


def test_current_pages_posts_and_their_attachments_are_read(wiki):
    wiki.spaces["IT"] = wiki.spaces["HR"]
    top, post = wiki.add(".NET / C#"), wiki.add("News", kind="blogpost")
    page, old = wiki.add("Plan", top), wiki.add("Old", status="archived")
    files = wiki.attach("plan.txt", page), wiki.attach("news.txt", post)
    left_out = [old, wiki.add("Elsewhere", space="IT"), wiki.attach("old.txt", old), wiki.attach("logo.png", page)]
    left_out.append(wiki.attach("~$plan.docx", page))
    replica = synced(wiki, spaceKeys=["HR"])
    assert {key: record.location for key, record in replica.records.items()} == {
        top.id: "HR/.NET - C#.html",
        post.id: "HR/News.html",
        page.id: "HR/.NET - C#/Plan.html",
        files[0].id: "HR/.NET - C#/Plan/plan.txt",
        files[1].id: "HR/News/news.txt",
    }
    assert replica.records[top.id].title == ".NET / C#" and b"A heron" in replica.contents[post.id]
    with closing(wiki.open(spaceKeys=["HR"])) as connector:
        assert [connector.fetch(each) for each in (*(item.id for item in left_out), "..")] == [None] * 6
        assert all(connector.fetch(key).record == record for key, record in replica.records.items())
        assert sum(each.passed_over for each in pages(connector)) == 1


def test_what_changed_since_the_listing_gets_its_new_permissions(wiki):
    closed, edited, moved = wiki.add("Closed", view=[OWNER]), wiki.add("Edited"), wiki.add("Moved")
    file = wiki.attach("file.txt", edited)
    with closing(wiki.open()) as connector:
        listed = records(connector)
        edited.view, edited.version, file.version, moved.parent = [OWNER], 2, 2, closed
        for item in (edited, moved, file):
            assert connector.fetch(item.id, listed[item.id]).record.permissions.acl.readers == ("owner",)


def test_the_token_goes_through_the_gateway_and_not_to_the_host_of_downloads(cloud):
    cloud.context_path = "/ex/confluence/cloud-id/wiki"
    files = [cloud.attach(f"{number}.txt", cloud.add(f"Page {number}")) for number in range(4)]
    settings = {"baseUrl": "https://wiki.example/wiki/", "apiUrl": f"{cloud.server.url}/ex/confluence/cloud-id"}
    replica, page = synced(cloud, **settings), files[0].parent
    assert len(replica.contents) == 8
    assert replica.records[page.id].link == f"https://wiki.example/wiki/pages/viewpage.action?pageId={page.id}"
    assert [request.headers.get("Authorization") for request in cloud.media.requests] == [None] * 4


def test_pages_shrink_until_the_server_copes(wiki):
    wiki.biggest_page, page = 50, wiki.add("Plan")
    assert synced(wiki).contents.keys() == {page.id}


def test_throttling_with_403_is_waited_out(data_center):
    page = data_center.add("Plan")
    with data_center.failing("restriction", 403, times=6, body=b"Rate limit exceeded") as met:
        assert synced(data_center).readers(page.id) and len(met()) == 6


def test_a_spent_quota_or_an_outage_stops_the_listing_and_blames_no_record(wiki):
    wiki.add("Plan")
    with (
        wiki.failing("restriction", 429, headers={"Retry-After": "3000"}),
        pytest.raises(UnavailableError, match="rate"),
    ):
        synced(wiki)
    with closing(wiki.open()) as connector:
        next(listing := connector.list(None, True))
        with wiki.failing("", 503), pytest.raises(UnavailableError, match="Can't reach"):
            next(listing)


@pytest.mark.parametrize("body", [b'{"results": [], "_links": {"next": "/x?cursor=1"}}', b"{}", b"<html>Sign in"])
def test_a_list_that_is_endless_or_malformed_is_a_gap(wiki, body):
    wiki.add("Plan")
    replica = Replica(wiki.open)
    with wiki.failing("/pages|/scan", 200, body=body), pytest.raises(UnavailableError, match="No space"):
        replica.sync()
    assert [(gap.prefix, gap.denied) for gap in replica.gaps] == [("HR/", False)]


def test_attachments_that_cant_be_listed_are_hidden_and_kept(wiki):
    page = wiki.add("Plan")
    file, replica = wiki.attach("plan.txt", page), synced(wiki)
    with wiki.failing(r"attachments?\?", 500):
        replica.sync()
    assert replica.readers(page.id) and not replica.readers(file.id) and file.id in replica.contents


def test_a_sign_in_page_is_not_an_attachment(wiki):
    file = wiki.attach("plan.txt", wiki.add("Plan"))
    fault = wiki.failing("download", 200, headers={"Content-Type": "text/html"}, body=b"<p>Sign in")
    with fault, closing(wiki.open()) as connector, pytest.raises(RecordError, match="sign-in page"):
        connector.fetch(file.id)


def test_a_refused_token_is_not_an_empty_site(wiki):
    page, wiki.token = wiki.add("Plan"), "another"
    with closing(wiki.open()) as connector:
        [gap] = next(listing := connector.list(None, True)).gaps
        for ask in (lambda: next(listing), lambda: connector.fetch(page.id), connector.people):
            with pytest.raises(ConfigError, match="Check `baseUrl`") as caught:
                ask()
    assert (gap.prefix, gap.denied) == ("", True) and TOKEN not in str(caught.value)
    wiki.token = TOKEN
    assert describe(wiki.authorization).endswith(" ***")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"email": None}, "give the `email`"),
        ({"token": " "}, "`token` is empty"),
        ({"deployment": "data_center"}, "are for Cloud"),
        ({"baseUrl": "wiki.example"}, "give the site's address"),
        ({"baseUrl": "https://me:password@wiki.example"}, "with no password"),
    ],
)
def test_bad_settings_are_named(keys, message):
    good = {"type": "confluence", "baseUrl": "https://wiki.example", "email": "a@example.com", "token": TOKEN}
    with pytest.raises(ValidationError, match=message):
        ConfluenceSettings(**good | keys)


def macro(name, inside):
    return f'<ac:structured-macro ac:name="{name}">{inside}</ac:structured-macro>'


def parameter(name, value):
    return f'<ac:parameter ac:name="{name}">{value}</ac:parameter>'


LINK = '<ac:link><ri:page ri:content-title="Pay &amp; leave"/>{}</ac:link>'
TASK = "<ac:task-id>7</ac:task-id><ac:task-status>complete</ac:task-status><ac:task-body>Ship</ac:task-body>"
EXTENSION = "<ac:adf-extension><ac:adf-node>{}</ac:adf-node><ac:adf-fallback>Once</ac:adf-fallback></ac:adf-extension>"
CODE = "<ac:plain-text-body><![CDATA[if a < b && c > d: <p>]]]]><![CDATA[>]]></ac:plain-text-body>"


@pytest.mark.parametrize(
    ("storage", "text"),
    [
        ("<h2>Caf&eacute;</h2><p>a &lt;b&gt;<br/>c</p>", r"## Café a \<b> c"),
        (macro("code", parameter("language", "python") + CODE), "``` if a < b && c > d: <p>]]> ```"),
        (macro("info", parameter("title", "Note") + "<ac:rich-text-body><p>Mind</p></ac:rich-text-body>"), "Note Mind"),
        (macro("include", parameter("", LINK.format(""))) + "<p>After</p>", "After"),
        (f"<p>See {LINK.format('')}.</p>", "See Pay & leave."),
        (LINK.format("<ac:plain-text-link-body><![CDATA[here]]></ac:plain-text-link-body>"), "here"),
        (
            '<p>Ask <ac:link><ri:user ri:account-id="5b10"/></ac:link> by <time datetime="2026-05-01"/></p>',
            "Ask by 2026-05-01",
        ),
        (f"<ac:task-list><ac:task>{TASK}</ac:task></ac:task-list><ac:placeholder>Type here</ac:placeholder>", "- Ship"),
        (EXTENSION.format("<ac:adf-content>Once</ac:adf-content>") + " " + EXTENSION.format(""), "Once Once"),
        ('<table><tr><th>A</th></tr><tr><td class="nav">1</td></tr></table>', "| A | | --- | | 1 |"),
        ("</b><p>Unclosed <![CDATA[<i>text", r"Unclosed \<i>text"),
    ],
)
def test_storage_becomes_what_a_reader_sees(storage, text):
    page = to_markdown(to_html("A </title> B", storage))
    assert (page.title, " ".join(page.text.split())) == ("A </title> B", text)
