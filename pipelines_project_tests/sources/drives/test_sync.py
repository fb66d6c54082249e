"""Both sources through the command line, from the first sync to search."""

import json
import subprocess
import sys


def test_search_follows_the_drive(service, tmp_path):
    def run(*arguments):
        command = [sys.executable, "-m", "pipelines_project", *arguments, "--json"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)

    def found():
        return {
            result["source_record_id"] for result in run("search", "heron", "--as", "reader@example.com")["results"]
        }

    config = {"embedding": {"provider": "none"}, "pipelines": {"docs": {"source": service.source()}}}
    (tmp_path / "agent.yaml").write_text(json.dumps(config))
    paths = ("team/deep/plan.txt", "open/old.txt", "private.txt")
    plan, old, _ = (service.put(path, f"A heron in {path}".encode()) for path in paths)
    service.share_folder("team", True)
    service.share_folder("open", True)
    [first] = run("sync")["runs"]
    assert (first["records_processed"], found()) == (3, {plan, old})

    service.share_folder("team", False)
    service.delete("open/old.txt")
    new = service.put("open/new.txt", b"Another heron")
    [delta] = run("sync")["runs"]
    counts = [delta[name] for name in ("records_fetched", "records_processed", "records_deleted", "acls_updated")]
    assert (counts, found(), service.downloads()) == ([2, 1, 1, 1], {new}, 4)


def who_finds(site, *callers):
    return [caller for caller in callers if site.found("heron", "--as", *caller.split())]


def test_a_shared_drives_restrictions_override_its_files_permissions(google, sqlite_site):
    site = sqlite_site
    site.configure(access={"domains": ["example.com"]})
    site.pipeline(source=google.source())
    google.put("team/plan.txt", b"A heron")
    callers = member, foreign_member, guest, grouped = (
        "member@example.com",
        "member@partner.example",
        "guest@example.com",
        "other@example.com --group team@example.com",
    )
    team = {"type": "group", "role": "reader", "emailAddress": "team@example.com"}
    google.top.grants = [google.reader(member), google.reader(foreign_member), team]
    google.grant("team", google.reader(guest))
    for members_only, domain_only, admitted in (
        (False, False, callers),
        (True, False, (member, foreign_member, grouped)),
        (True, True, (member, grouped)),
        (False, True, (member, guest, grouped)),
    ):
        google.restrictions = {"driveMembersOnly": members_only, "domainUsersOnly": domain_only}
        site.sync()
        assert who_finds(site, *callers) == list(admitted)
    assert google.downloads() == 1


def test_a_sites_control_group_is_required_besides_a_grant(graph, sqlite_site):
    site = sqlite_site
    site.pipeline(source=graph.source())
    graph.put("plan.txt", b"A heron")
    graph.share("plan.txt", True)
    callers = ["reader@example.com --group g-2", "reader@example.com", "other@example.com --group g-2"]
    site.sync()
    assert who_finds(site, *callers) == callers[:2]
    site.pipeline(source=graph.source(requiredGroups=["g-1", "G-2"]))
    site.sync()
    assert who_finds(site, *callers) == callers[:1]


def test_check_names_a_user_without_drive_though_other_drives_have_files(google, sqlite_site):
    google.put("a.txt", b"Text")
    google.my_drive("new@example.com")
    google.without_drive.add("new@example.com")
    sqlite_site.pipeline(source=google.source(users=["new@example.com"]))
    result = sqlite_site.cli("check", "--json")
    assert result.code != 0 and "take them out of `users`" in result.out


def test_folders_names_are_kept_from_readers_until_show_paths(service, sqlite_site):
    site, reader = sqlite_site, ("--as", "reader@example.com")
    site.pipeline(source=service.source())
    plan = service.put("layoffs/plan.txt", b"A heron")
    service.share("layoffs/plan.txt", True)
    site.sync()
    folder = site.search("layoffs")[0]["path"].removesuffix("/plan.txt")
    (hit,) = site.search("heron", *reader)
    assert hit["path"] == "plan.txt" and "layoffs" not in json.dumps(hit)
    assert (shown := site.documents(*reader)) and "layoffs" not in json.dumps(shown)

    def ways():
        return [site.found("layoffs", *reader), site.found("heron", "--under", folder, *reader)]

    assert ways() == [[], []] and site.found("heron", "--where", f"path={folder}/plan.txt", *reader) == []
    site.pipeline(source={"showPaths": True})
    assert ways() == [[plan], [plan]]
