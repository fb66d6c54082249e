import time

import pytest

from pipelines_project.model.errors import ConfigError, RecordError, TransientError
from pipelines_project.sources.testing import Replica
from pipelines_project_tests.sources.box.fake import link, number
from pipelines_project_tests.sources.drives.fake import Reply
from pipelines_project_tests.sources.helpers import records

READER = "user:reader@example.com"


def is_download(request):
    return request.path.endswith("/content")


def synced(box, **settings):
    replica = Replica(lambda: box.connector(**settings))
    replica.sync()
    box.requests.clear()
    return replica


def test_a_download_waits_until_the_listed_version_is_ready(box, clock):
    file = box.put("a.txt", b"Text")
    with box.when(is_download, lambda _: Reply(status=202, headers={"Retry-After": "7"}), times=2) as met:
        assert box.connector().fetch(file).data == b"Text"
        assert [request.query for request in met()] == [{"version": "2"}] * 2
    assert clock.now == pytest.approx(14)


@pytest.mark.parametrize(
    ("reply", "failure", "cause"),
    [
        (Reply(status=202, headers={"Retry-After": "1"}), TransientError, "still preparing"),
        (Reply(status=202, headers={"Retry-After": "9999"}), TransientError, "still preparing"),
        (Reply(b"Other"), TransientError, "SHA-1"),
        (Reply(status=403), RecordError, "more than a previewer"),
    ],
)
def test_a_bad_download_fails_only_its_record(box, clock, reply, failure, cause):
    file = box.put("a.txt", b"Text")
    with box.when(is_download, lambda _: reply), pytest.raises(failure, match=cause):
        box.connector().fetch(file)
    assert clock.now < 10


def test_new_content_never_gets_the_listings_permissions(box):
    file = box.put("team/a.txt", b"Old")
    box.share_folder("team", True)
    box.share("team/a.txt", True)
    listed = records(connector := box.connector())[file]
    box.share_folder("team", False)
    box.share("team/a.txt", False)
    box.put("team/a.txt", b"New")
    fetched = connector.fetch(file, listed)
    assert fetched.data == b"New" and READER not in fetched.record.permissions.grants.principals()


def test_only_files_below_the_folder_are_fetched(box):
    outside = box.put("outside.txt", b"Text", box.above)
    assert [box.connector().fetch(each) for each in (outside, "../users", f"d_{number(box.top)}")] == [None] * 3
    assert not box.count("/users")


def test_folder_zero_is_all_that_the_account_holds(box):
    files = {box.put("team/a.txt", b"A"): b"A", box.put("own.txt", b"B", box.all_files): b"B"}
    box.at("own.txt", box.all_files).grants = [box.reader("reader@example.com")]
    replica = synced(box, folderId=0)
    assert replica.contents == files
    assert [READER in replica.readers(file) for file in files] == [False, True]
    assert [box.connector(folderId=0).fetch(file).data for file in files] == [b"A", b"B"]


def test_a_refused_top_folder_hides_everything(box):
    file, replica = box.put("a.txt", b"Text"), synced(box)
    box.top.deleted = True
    with pytest.raises(ConfigError, match="invite the app's service account"):
        replica.sync(False)
    assert [gap.denied for gap in replica.gaps] == [True] and replica.contents == {file: b"Text"}


def test_a_folder_that_leaves_during_a_listing_spares_the_rest(box):
    box.put("team/a.txt", b"A")
    other, replica = box.put("b.txt", b"B"), synced(box)
    listing = f"/folders/{number(box.at('team'))}/items"
    with box.when(lambda request: request.path.endswith(listing), lambda _: box.delete("team"), times=1):
        replica.sync()
    assert replica.contents == {other: b"B"} and not replica.gaps


@pytest.mark.parametrize("status", [403, 404])
def test_a_refused_subfolder_cannot_keep_a_revoked_grant(box, status):
    file = box.put("team/deep/a.txt", b"A")
    box.share_folder("team", True)
    replica, folder = synced(box), f"/folders/{number(box.at('team/deep'))}"
    box.share_folder("team", False)
    with box.failing(f"{folder}/items", status), pytest.raises(ConfigError, match=folder):
        replica.sync(False)
    assert [(gap.prefix, gap.denied) for gap in replica.gaps] == [("", True)]
    replica.sync(False)
    assert READER not in replica.readers(file) and replica.contents == {file: b"A"}


def test_requests_grow_with_folders_and_changes_rather_than_files(box):
    for index in range(8):
        box.put(f"team/deep/{index}.txt", b"Text")
    records(box.connector())
    assert box.count("/collaborations") == 4
    replica = synced(box)
    box.log.append(("ITEM_DOWNLOAD", box.at("team/deep/1.txt")))
    replica.sync(False)
    assert not any("/files/" in request.path or request.path.endswith("/items") for request in box.requests)
    box.move("team/deep/1.txt", "team/deep/renamed.txt")
    replica.sync(False)
    assert (box.count("/items"), box.count("/content")) == (0, 0)


def test_folders_are_followed_between_sweeps(box):
    file, replica = box.put("open/deep/a.txt", b"Text"), synced(box, trustLinks=True)
    box.set_link("open", link())
    replica.sync(False)
    assert "public" in replica.readers(file)
    box.move("open/deep", "closed/deep")
    box.above.grants = [box.reader("reader@example.com")]  # with no event, as it is above what we were given
    replica.sync(False)
    assert READER in replica.readers(file) and "public" not in replica.readers(file)
    assert replica.records[file].system_metadata["parent_path"] == "closed/deep"
    box.delete("closed")
    replica.sync(False)
    assert replica.contents == {}


@pytest.mark.parametrize("doubt", ["old", "refused", "nameless", "stuck", "unreadable"])
def test_when_events_leave_a_doubt_everything_is_listed(box, monkeypatch, doubt):
    file, other = box.put("a.txt", b"A"), box.put("b.txt", b"B")
    box.share("a.txt", True)
    replica, now, fault = synced(box), time.time, box.when(lambda _: False, None)
    box.at("a.txt").grants = []
    if doubt == "old":
        monkeypatch.setattr(time, "time", lambda: now() + 14 * 24 * 3600)
    elif doubt == "refused":
        fault = box.failing("/events", 400, times=1)
    elif doubt == "nameless":
        box.log.append(("COLLAB_REMOVE_COLLABORATOR", None))
    elif doubt == "stuck":
        box.changed(box.at("b.txt"))
        position = replica.state["drives"][number(box.top)]["cursor"].split()[0]
        fault = box.answering(box.is_listing, lambda page: page.update(next_stream_position=position), times=1)
    else:
        box.changed(box.at("b.txt"))
        fault = box.failing(f"/files/{other}", 403, times=1)
    with fault:
        replica.sync(False)
    assert READER not in replica.readers(file) and replica.contents.keys() == {file, other}
