import shutil
from contextlib import closing
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import pytest

from pipelines_project_tests.api.harness import serving
from pipelines_project_tests.embeddings import Embeddings
from pipelines_project_tests.upgrade import history, release, views


@pytest.fixture
def site(unopened_site):
    return unopened_site


@pytest.fixture(scope="package")
def released_code(tmp_path_factory):
    return release.unpack(tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="package", params=["sqlite", "postgres"])
def past(request, released_code):
    """A project as the release left it, and what the release showed of it. Tests work on copies."""
    url = request.getfixturevalue("lasting_postgres_url")() if request.param == "postgres" else None
    with TemporaryDirectory(prefix="pipelines-", dir="/tmp") as folder, Embeddings() as embeddings:
        (root := Path(folder).resolve()).chmod(0o755)
        with closing(release.ReleasedSite(root, url, released_code)) as site:
            history.configure(site, embeddings)
            tokens = history.admit_people(site)
            with serving(site, "--no-worker") as api:
                tokens["admin"] = api.admin.token
                history.sync_files(site)
                receipts = history.submit_documents(site, api.http, tokens)
                history.sync_desk(site)
                shown = views.everything(site, api.http, tokens, receipts)
            site.json("backup", "backup.db")
            (root / "calls.log").write_text("")
            yield SimpleNamespace(
                site=site, url=url, embeddings=embeddings, tokens=tokens, receipts=receipts, shown=shown
            )


@pytest.fixture
def project(past, new_site, request):
    """A copy of that project, which today's code hasn't opened yet."""
    site = new_site()
    shutil.copytree(past.site.root, site.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("docs"))
    site.config, site.docs = deepcopy(past.site.config), past.site.docs  # a copy's files would have new watermarks
    if past.url:
        site.configure(store={"url": request.getfixturevalue("new_postgres_url")(past.url)})
    past.embeddings.answered.clear()
    return site
