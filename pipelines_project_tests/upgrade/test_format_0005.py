"""A store of the last format before Postgres kept postings."""

from contextlib import closing

from pipelines_project_tests.upgrade import release

FILES = {
    "hr/leave.md": "# Sabbaticals\n\n"
    + "It lasts three months, which should be agreed with the rest of your team well before then. " * 50,
    "vertrag.txt": "Die Haftpflichtversicherung ist für das Jahr bezahlt.",
    "codes.txt": "Call calculateDemurrageFee in version 3.1.4 of the договор.",
}
QUERIES = ["sabbatical", "leave months", "die Versicherung", "demurrage 3.1.4", "договорами"]


def test_it_gives_the_same_results_and_can_be_changed(site, tmp_path):
    url = site.config.get("store", {}).get("url")
    site.docs.rmdir()  # the earlier code's site takes the same folder
    with closing(release.ReleasedSite(site.root, url, release.unpack(tmp_path, "2d52935"))) as earlier:
        for name, text in FILES.items():
            earlier.write(name, text)
        earlier.json("sync")
        before = [earlier.search(query) for query in QUERIES]
    assert all(before) and [site.search(query) for query in QUERIES] == before

    site.write("codes.txt", "Nothing but laytime.")
    site.sync()
    assert (len(site.search("demurrage")), len(site.search("laytime"))) == (0, 1)
