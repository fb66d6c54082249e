"""What the identity table says about people and groups."""

from collections.abc import Iterable, Iterator, Sequence

from pipelines_project.access.claims import OIDC_USER
from pipelines_project.model.access import ORGANISATION, address_endings, principal
from pipelines_project.model.standing import CSV, SOURCE, reached_from
from pipelines_project.model.tokens import TOKEN_USER
from pipelines_project.store import Transaction, identities, tokens
from pipelines_project.store.identities import Pair


def unmatched(tx: Transaction, domains: Iterable[str]) -> list[str]:
    """The users and groups that documents are shared with, but that no known person counts as.

    A person is known from the identity table, from a token, or by an email address in one of our domains.
    """
    held = {ORGANISATION, *identities.held_by_users(tx)}
    for token in tokens.live(tx):
        held |= {principal("group", group) for group in token.groups}
        held |= {principal("user", token.user)} if token.user else set()
    matched = set(reached_from(held, links := identities.links_from_groups(tx)))
    # A source may grant to its own group under a second name, such as a title, which leads to the group's id.
    local = (link for link in links if link.origin.startswith(SOURCE) and link.principal.count(":") > 1)
    matched.update([link.principal for link in local if link.also in matched])
    ours = address_endings(domains)
    return sorted(
        name
        for name in identities.granted(tx)
        if name not in matched
        and (name.startswith("group:") or (name.startswith("user:") and not name.endswith(ours)))
        and not name.startswith((f"user:{TOKEN_USER}", f"user:{OIDC_USER}"))
    )


def joined_addresses(tx: Transaction) -> list[tuple[str, str]]:
    """Pairs of addresses that the CSV file made one person or group, though only another id joins them."""
    links = set(identities.pairs(tx, CSV))
    aliases = sorted((name, also) for name, also in links if name < also and (also, name) in links)
    return [addresses for _, addresses in indirect_joins(aliases)]


def indirect_joins(aliases: Sequence[Pair]) -> Iterator[tuple[Pair, tuple[str, str]]]:
    """Each alias that joins two addresses through another id, with those addresses."""
    parents: dict[str, str] = {}

    def root(name: str) -> str:
        while (parent := parents.get(name, name)) != name:
            parents[name] = parents.get(parent, parent)  # shortens the way for next time
            name = parent
        return name

    # Pairs of addresses go first, so that the order of the rows doesn't matter.
    for alias in sorted(aliases, key=lambda alias: not all(map(is_address, alias))):
        # A set that holds an address always has one as its root.
        kept, merged = sorted(map(root, alias), key=lambda name: (not is_address(name), name))
        if kept != merged and is_address(merged) and not all(map(is_address, alias)):
            yield alias, (kept, merged)
        parents[merged] = kept


def is_address(name: str) -> bool:
    """Whether a principal is an email address. `docs:ann@corp` isn't: it is local to a source."""
    return "@" in name and name.count(":") == 1
