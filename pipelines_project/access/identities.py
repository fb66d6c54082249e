"""What the identity table says about people and groups."""

from collections import deque
from collections.abc import Iterable

from pipelines_project.model.access import principal
from pipelines_project.model.tokens import TOKEN_USER
from pipelines_project.store import Transaction, identities, tokens

MAX_NAME_LENGTH = 320


def reached_from(tx: Transaction, starts: Iterable[str]) -> dict[str, str | None]:
    """Every principal that these lead to, with the one before it on the shortest way."""
    onward: dict[str, list[str]] = {}
    for name, also in sorted(identities.links(tx)):
        onward.setdefault(name, []).append(also)
    previous: dict[str, str | None] = dict.fromkeys(starts)
    queue = deque(previous)
    while queue:
        name = queue.popleft()
        for also in onward.get(name, ()):
            if also not in previous:
                previous[also] = name
                queue.append(also)
    return previous


def unmatched(tx: Transaction, domains: Iterable[str]) -> list[str]:
    """The users and groups that documents are shared with, but that no known person counts as.

    A person is known from the identity table, from a token, or by an email address in one of our domains.
    """
    people = {name for name, _ in identities.links(tx) if name.startswith("user:")}
    for token in tokens.live(tx):
        people |= {principal("group", group) for group in token.groups}
        people |= {principal("user", token.user)} if token.user else set()
    matched = reached_from(tx, people)
    ours = tuple(f"@{domain.lower().removeprefix('@')}" for domain in domains)
    return sorted(
        name
        for name in identities.granted(tx)
        if name not in matched
        and (name.startswith("group:") or (name.startswith("user:") and not name.endswith(ours)))
        and not name.startswith(f"user:{TOKEN_USER}")
    )
