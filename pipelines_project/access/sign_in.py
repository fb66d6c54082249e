"""Turn an OIDC bearer token into a person's rights. What the identity table knows of them wins over the token."""

from anyio import to_thread

from pipelines_project.access.claims import DIRECTORY_IDS, Claimed, check_purpose, claimed
from pipelines_project.access.issuer import Issuer
from pipelines_project.config.auth import OidcSettings
from pipelines_project.model.access import principal
from pipelines_project.model.errors import SignInError
from pipelines_project.model.standing import CSV, DIRECTORY
from pipelines_project.model.tokens import Token
from pipelines_project.store import Store, identities


class SignIn:
    def __init__(self, store: Store, settings: OidcSettings, domains: tuple[str, ...]) -> None:
        self._store = store
        self._settings = settings
        self._domains = domains
        self._issuer = Issuer(settings)

    async def token_for(self, bearer: str, is_for_mcp: bool) -> Token:
        header, claims = await self._issuer.verify(bearer)
        check_purpose(header, claims, self._settings, self._settings.id_tokens and not is_for_mcp)
        person = claimed(claims, self._settings, self._domains)
        if person.email or person.groups or person.is_outsider:
            person = await to_thread.run_sync(self._confirmed, person)
        if person.is_outsider:  # or anyone with a Google account could read what is public here, and submit
            raise SignInError("The account is neither in `access.domains` nor in a directory")
        return Token(
            id=person.id,
            kind="standard",
            scope=self._settings.scope.resolve(),
            user=person.id,
            aliases=(person.email,) if person.email else (),
            groups=person.groups,
        )

    def _confirmed(self, person: Claimed) -> Claimed:
        own, address = principal("user", person.id), principal("user", person.email or "")
        with self._store.read() as tx:
            origins = identities.origins(tx)
            directories = {name for name, each in origins.items() if name.startswith(DIRECTORY) and not each.is_retired}
            links = [link for link in identities.links_from(tx, [own, address]) if link.also.startswith("user:")]
        named_by = {link.origin for link in links if link.principal == own}
        if named_by & directories:
            return Claimed(person.id, email=None, groups=(), is_outsider=False)
        # An address that was handed on may still be listed as its last owner's.
        shape = DIRECTORY_IDS.get(self._settings.kind)
        owners = (link.also.removeprefix("user:") for link in links if link.origin in directories)
        is_anothers = shape is not None and any(map(shape.fullmatch, owners))
        return person._replace(email=None) if is_anothers or CSV in named_by else person
