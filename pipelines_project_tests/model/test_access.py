from hypothesis import given, settings
from hypothesis import strategies as st

from pipelines_project.model.access import PUBLIC, Acl, Permissions

NAMES = st.none() | st.lists(st.sampled_from(["ann", "bob", "cy"]), max_size=3).map(tuple)
LEVELS = st.sampled_from([None, "none", "reader"])
ACLS = st.builds(Acl, owners=NAMES, readers=NAMES, group_readers=NAMES, public_access=LEVELS, org_wide_access=LEVELS)


@settings(derandomize=True, max_examples=300, database=None, deadline=None)
@given(st.lists(ACLS, min_size=1, max_size=3))
def test_what_is_reported_is_exactly_whoever_is_sure_to_pass_every_acl(acls):
    parts = [acl.principals() for acl in acls]
    sure = {name for part in parts for name in part if all(name in each or PUBLIC in each for each in parts)}
    assert Permissions.of(*acls).reported().principals().keys() == sure


def test_a_local_name_is_reported_as_the_source_gives_it():
    given = Permissions(
        Acl(readers=("ann", "bob")), Acl(readers=("wiki:ann", "wiki:bob")), (Acl(readers=("wiki:ann",)),)
    )
    assert given.reported() == Acl(readers=("ann",))
