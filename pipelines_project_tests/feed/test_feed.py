import numpy as np

from pipelines_project_tests.feed.follower import Follower


def ops(changes):
    return [each["op"] for each in changes]


def test_the_index_in_pages_and_then_deletions_and_permissions_first(site, shelf):
    follower = Follower(site)
    assert follower.catch_up() == []
    for name in "abcde":
        shelf.put(name, f"text {name}")
    site.sync()
    assert ops(follower.catch_up(2)) == ops(Follower(site).catch_up(2)) == ["upsert"] * 5
    shelf.put("a", "new text")
    shelf.change("b", readers=("ann@example.com",))
    shelf.remove("c")
    site.sync()
    deleted, regranted, _ = changes = follower.catch_up(1)
    assert ops(changes) == ["delete", "access", "upsert"]
    assert deleted.keys() == {"op", "document_id"} and "chunks" not in regranted
    assert regranted["required_grants"][0]["readers"] == ("ann@example.com",)
    assert follower.texts == {"a": "new text", "b": "text b", "d": "text d", "e": "text e"}
    assert follower.catch_up() == []


def test_old_text_never_gets_the_readers_of_a_newer_one(site, shelf):
    for name in "ab":
        shelf.put(name, f"secret {name}")
    site.sync()
    (follower := Follower(site)).catch_up()
    for name in "ab":
        shelf.change(name, readers=("ann@example.com",))
    site.sync()
    follower.step(1)
    shelf.put("b", "harmless", readers=("everyone@example.com",))
    site.sync()
    assert ops(follower.step(1)["changes"]) == ["upsert"]


def test_expiry_is_a_delete_and_reopening_an_upsert(site, shelf):
    site.configure(access={"maxAclAge": "PT1H"})
    shelf.put("a", "text")
    site.sync()
    (follower := Follower(site)).catch_up()
    site.sql("UPDATE pipelines SET swept_at = swept_at - 7200")
    assert ops(follower.catch_up()) == ["delete"] and Follower(site).catch_up() == []
    site.sync()
    assert ops(follower.catch_up()) == ["upsert"]


def test_vectors_that_arrive_are_an_upsert_and_purge_is_a_delete(site, shelf, embeddings):
    shelf.put("a", "text")
    site.sync()
    (first,) = (follower := Follower(site)).catch_up()
    assert first["chunks"][0]["vectors"] is None
    site.configure(embedding={"provider": "openai", "baseUrl": embeddings.url, "model": "m"})
    site.sync()
    (second,) = follower.catch_up()
    assert np.allclose(np.linalg.norm(second["chunks"][0]["vectors"], axis=1), 1, atol=1e-4)
    assert site.cli("purge", "docs", "--yes").code == 0
    assert follower.catch_up() == [{"op": "delete", "document_id": first["document_id"]}]


def test_a_cursor_that_cannot_be_followed_is_refused_with_the_remedy(site, shelf, new_site):
    shelf.put("a", "text")
    site.sync()
    cursor = site.json("changes")["cursor"]
    assert "--since" in site.cli("changes", "--since", cursor).out
    shelf.put("a", "other text")
    site.sync()
    site.json("prune", "--older-than", 0)
    for refused in (site.cli("changes", "--since", cursor), new_site().cli("changes", "--since", cursor)):
        assert refused.code == 2 and "start again without a cursor" in refused.err
    for text in ("x", cursor[:-3], "é"):
        assert "isn't a cursor" in site.cli("changes", "--since", text).err
