"""Record submitted documents and their jobs. Many submissions share one commit."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from pipelines_project.config import Settings
from pipelines_project.documents.apply import apply, new_keys
from pipelines_project.model.access import Acl, Caller, Permissions, Scope
from pipelines_project.model.actions import Submit
from pipelines_project.model.text import Json, number_for, to_json
from pipelines_project.model.tokens import TOKEN_USER
from pipelines_project.store import Store, Transaction, access, acls, jobs, submissions

QUICK_CHARACTERS = 8000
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
        return Permissions(acl, replace(acl, owners=(*(acl.owners or ()), submitter)))

    def as_action(self, key: str) -> Submit:
        return Submit(
            key=key,
            scope=self.scope,
            permissions=self.permissions(),
            source_type=self.source_type,
            source_url=self.url,
            url_key=self.url_key,
            title=self.title,
            content_type=self.content_type,
            connector_id=self.connector_id,
            metadata=self.metadata,
            text=self.text,
        )


def submit(store: Store, settings: Settings, given: Sequence[Submission]) -> list[Json]:
    """A receipt for each. Writers take turns, so no other can add a URL between the look-up and the insert."""
    receipts: dict[int, Json] = {}
    with store.write() as tx:
        while waiting := {at: each.url_key for at, each in enumerate(given) if at not in receipts}:
            taken = submissions.taken(tx, [key for key in waiting.values() if key is not None])
            new, adding = [], set()
            for at, key in waiting.items():
                if key is not None and key in taken and (receipt := _duplicate(tx, settings, given[at], key)):
                    receipts[at] = receipt
                elif key is None or key not in adding:  # a repeat waits a round, to be compared with the first
                    new.append(at)
                    adding.add(key)
            receipts.update(zip(new, _record(tx, [given[at] for at in new]), strict=True))
    return [receipts[at] for at in range(len(given))]


def _duplicate(tx: Transaction, settings: Settings, submission: Submission, url_key: int) -> Json | None:
    reader = access.Reader(tx, submission.caller, settings)
    if (document := submissions.existing(tx, reader, url_key, submission.url)) is None:
        return None
    receipt = {"id": document.key, "status": document.status, "deduplicated": True}
    kept = acls.load(tx, [document.acl_id])[document.acl_id].acl
    if submission.acl is not None and submission.acl.principals() != kept.principals():
        receipt |= {"aclDiffers": True, "warning": ACL_DIFFERS}
    return receipt


def _record(tx: Transaction, new: Sequence[Submission]) -> list[Json]:
    keys = new_keys(len(new))
    ids = apply(tx, [each.as_action(key) for each, key in zip(new, keys, strict=True)]).submitted_ids
    submitters = [to_json(each.caller) if each.source_type == "file" and each.url else None for each in new]
    job_keys = jobs.add(tx, ids, [each.is_quick for each in new], [each.upload for each in new], submitters)
    return [{"id": key, "status": "queued", "jobId": job} for key, job in zip(keys, job_keys, strict=True)]
