"""Record submitted documents and their jobs. Many submissions share one commit."""

from collections.abc import Sequence
from functools import cache

from msgspec import Struct
from msgspec.structs import replace

from pipelines_project.config import Settings
from pipelines_project.documents.apply import apply, new_keys
from pipelines_project.model.access import Acl, Caller, Permissions, Scope
from pipelines_project.model.actions import Description, Resubmit, Submit
from pipelines_project.model.errors import ConfigError, ConflictError, ForbiddenError
from pipelines_project.model.text import Json, number_for, to_json
from pipelines_project.model.tokens import TOKEN_USER
from pipelines_project.store import Store, Transaction, access, acls, jobs, submissions

QUICK_CHARACTERS = 8000
NAME_IS_TAKEN = "external_id: a document that you may not edit has it"
ACL_DIFFERS = (
    "The document's ACL differs from this `acl`, and is unchanged. To change it, delete it and submit it again."
)


class Submission(Struct, kw_only=True):
    """Checked and cleaned. Its content is `text`, `upload`, or whatever is at `url`."""

    caller: Caller
    source_type: str
    text: str | None = None
    upload: bytes | None = None
    url: str | None = None
    title: str | None = None
    content_type: str | None = None
    connector_id: str | None = None
    metadata: str = "{}"
    acl: Acl | None = None
    external_id: str | None = None

    @property
    def scope(self) -> Scope:
        return self.caller.scope or Scope()

    @property
    def url_key(self) -> int | None:
        return number_for(f"{self.scope.id} {self.url}") if self.url and self.text is None else None

    @property
    def is_quick(self) -> bool:
        return self.text is not None and len(self.text) <= QUICK_CHARACTERS

    def permissions(self) -> Permissions:
        """Whatever the ACL says, the submitter is an owner."""
        submitter = self.caller.user or TOKEN_USER
        acl = self.acl or (Acl(public_access="reader") if submitter.startswith(TOKEN_USER) else Acl())
        return _owned(acl, submitter)

    @property
    def description(self) -> Description:
        return Description(
            source_type=self.source_type,
            source_url=self.url,
            url_key=self.url_key,
            title=self.title,
            content_type=self.content_type,
            connector_id=self.connector_id,
            metadata=self.metadata,
        )

    def as_action(self, key: str) -> Submit:
        return Submit(key, self.scope, self.permissions(), self.description, self.external_id, self.text)

    def as_order(self, document_id: int) -> jobs.Order:
        submitter = to_json(self.caller) if self.source_type == "file" and self.url else None
        return jobs.Order(document_id, self.is_quick, self.upload, submitter)


Receipt = Json | ConfigError


def submit(store: Store, settings: Settings, given: Sequence[Submission]) -> list[Receipt]:
    """A receipt or a refusal for each. No other writer can add a name between the look-up and the insert."""
    receipts: dict[int, Receipt] = {}
    with store.write() as tx:
        reader_for = cache(lambda caller: access.Reader(tx, caller, settings))
        while waiting := {at: each for at, each in enumerate(given) if at not in receipts}:
            taken = submissions.taken(tx, [each.url_key for each in waiting.values() if each.url_key is not None])
            new, adding = [], set[object]()
            for at, each in waiting.items():
                names = {each.url_key, each.external_id and (each.scope, each.external_id)} - {None}
                if names & adding:  # a repeat waits a round, to be compared with the first
                    adding |= names
                elif receipt := _settled(tx, reader_for(each.caller), each, each.url_key in taken):
                    receipts[at] = receipt
                else:
                    new.append(at)
                    adding |= names
            receipts.update(zip(new, _record(tx, [given[at] for at in new]), strict=True))
    return [receipts[at] for at in range(len(given))]


def accepted(receipt: Receipt) -> Json:
    if isinstance(receipt, ConfigError):
        raise receipt
    return receipt


def _settled(tx: Transaction, reader: access.Reader, submission: Submission, is_url_taken: bool) -> Receipt | None:
    """Unless it is a new document."""
    if reader.standing.is_disabled:
        return ForbiddenError("This user is disabled")
    if submission.external_id and (old := submissions.named(tx, reader, submission.scope.id, submission.external_id)):
        return _replace(tx, old, submission) if old.may_edit else ConflictError(NAME_IS_TAKEN)
    return _duplicate(tx, reader, submission) if is_url_taken else None


def _replace(tx: Transaction, old: submissions.Named, submission: Submission) -> Json:
    """Its first submitter stays an owner, and without an `acl` it keeps the one that it has."""
    permissions = acls.load(tx, [old.acl_id])[old.acl_id]
    if (acl := submission.acl) is not None:
        permissions = _owned(acl, (permissions.grants.owners or ())[-1])
    apply(tx, [Resubmit(old.id, permissions, old.published_acl_id)])
    order = submission.as_order(old.id)
    order.replacement = to_json(submission.description)
    order.upload = order.upload if submission.text is None else submission.text.encode()
    return {"id": old.key, "status": "queued", "jobId": jobs.add(tx, [order])[0], "replaced": True}


def _owned(acl: Acl, submitter: str) -> Permissions:
    return Permissions(acl, replace(acl, owners=(*(acl.owners or ()), submitter)))


def _duplicate(tx: Transaction, reader: access.Reader, submission: Submission) -> Json | None:
    if (document := submissions.existing(tx, reader, submission.url_key, submission.url)) is None:
        return None
    receipt = {"id": document.key, "status": document.status, "deduplicated": True}
    kept = acls.load(tx, [document.acl_id])[document.acl_id].acl
    if submission.acl is not None and submission.acl.principals() != kept.principals():
        receipt |= {"aclDiffers": True, "warning": ACL_DIFFERS}
    return receipt


def _record(tx: Transaction, new: Sequence[Submission]) -> list[Json]:
    keys = new_keys(len(new))
    ids = apply(tx, [each.as_action(key) for each, key in zip(new, keys, strict=True)]).submitted_ids
    job_keys = jobs.add(tx, [each.as_order(number) for each, number in zip(new, ids, strict=True)])
    return [{"id": key, "status": "queued", "jobId": job} for key, job in zip(keys, job_keys, strict=True)]
