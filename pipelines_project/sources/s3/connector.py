"""Lists a bucket's objects with their ACLs and tags, and downloads one."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from email.utils import parsedate_to_datetime
from functools import cached_property
from urllib.parse import quote, unquote_plus

from msgspec.structs import replace

from pipelines_project.extraction.kinds import MAX_FILE_BYTES
from pipelines_project.model.access import Permissions
from pipelines_project.model.errors import PermissionsError, RecordError, UnavailableError
from pipelines_project.model.text import Json, timestamp
from pipelines_project.net.body import inflate, read_past
from pipelines_project.sources.contract import Connector, Context, End, Fetched, Gap, Page, Record
from pipelines_project.sources.s3.acl import permissions_in, without_public_grants
from pipelines_project.sources.s3.bucket import Bucket, S3Error, parse, refuse_oversized
from pipelines_project.sources.s3.endpoint import CONNECTIONS
from pipelines_project.sources.s3.settings import S3Settings
from pipelines_project.sources.selection import Selection

PAGE_SIZE = 1000


class S3Connector(Connector[S3Settings]):
    concurrency = CONNECTIONS

    def __init__(self, settings: S3Settings, context: Context) -> None:
        super().__init__(settings, context)
        self._selection = Selection(settings)
        self._bucket = Bucket(settings)
        self._operators_permissions = None if settings.acl is None else Permissions.of(settings.acl)

    def list(self, state: Json | None, sweep: bool) -> Iterator[Page | End]:
        vars(self).pop("_ignores_public_acls", None)
        token, seen = None, set()
        try:
            while True:
                objects, next_token = self._objects(token)
                covered = [record for record in objects if self._selection.covers(self.settings.relative(record.id))]
                records = [
                    record for record in covered if not self._selection.passes_over(self.settings.relative(record.id))
                ]
                page = self._swept(records, token) if sweep or state is None else Page(records=records)
                yield replace(page, passed_over=len(covered) - len(records))
                if not (token := next_token):
                    break
                if token in seen:
                    raise RecordError("The server repeats a continuation token.")
                seen.add(token)
        except RecordError as error:
            failure = f"Can't list s3://{self.settings.bucket}/{self.settings.prefix}: {error}"
            if isinstance(error, S3Error) and error.status == 403:
                yield Page(gaps=[Gap("", failure, denied=True)])
            raise UnavailableError(failure) from None
        yield End(state={})

    def fetch(self, record_id: str, listed: Record | None = None) -> Fetched | None:
        if not (
            record_id
            and record_id.startswith(self.settings.prefix)
            and self._selection.wants(self.settings.relative(record_id))
        ):
            return None
        try:
            answer = self._bucket.object(record_id, "s3:GetObject")
        except S3Error as error:
            if error.code == "NoSuchKey":
                return None
            if error.code == "InvalidObjectState":
                raise RecordError("The object is archived. Restore it, or leave it out with `exclude`.") from None
            raise
        record = self._record_in(record_id, answer.headers)
        if listed and listed.watermark == record.watermark and isinstance(listed.permissions, Permissions):
            record = replace(listed, content_type=record.content_type)
        elif not self._describe(record):
            return None
        else:  # the ACL must be that of the version that was downloaded
            now = self._record_in(record_id, self._bucket.object(record_id, "s3:GetObject", method="HEAD").headers)
            if now.watermark != record.watermark:
                raise RecordError("The object changed while it was being read")
        data = answer.body
        if "gzip" in answer.headers.get("content-encoding", "") and data.startswith(b"\x1f\x8b"):
            data = read_past(inflate([data]), MAX_FILE_BYTES)
            refuse_oversized(len(data))
        return Fetched(record, data)

    def close(self) -> None:
        self._bucket.close()

    def _objects(self, token: str | None) -> tuple[Sequence[Record], str | None]:
        result = parse(self._bucket.list_objects(PAGE_SIZE, token), "ListBucketResult")
        next_token = result.findtext("NextContinuationToken")
        if result.findtext("IsTruncated") == "true" and not next_token:
            raise RecordError("The server cut the listing short, and gave no continuation token.")
        decode = unquote_plus if result.findtext("EncodingType") == "url" else str
        records = []
        for entry in result.iterfind("Contents"):
            key, size = decode(entry.findtext("Key", "")), int(entry.findtext("Size", "0"))
            if size or not key.endswith("/"):  # otherwise it only marks a folder
                modified = datetime.fromisoformat(entry.findtext("LastModified", ""))
                records.append(self._record(key, entry.findtext("ETag", ""), size, modified))
        return records, next_token

    def _swept(self, records: Sequence[Record], token: str | None) -> Page:
        gaps = []

        def described(record: Record) -> bool:
            try:
                return self._describe(record)
            except PermissionsError as error:
                record.permissions = error
                return True
            except RecordError as error:  # under the operator's ACL, unreadable tags are no reason to hide it
                gaps.append(Gap(record.id, f"{record.id}: {error}", exact=True))
                return False

        with ThreadPoolExecutor(self.concurrency) as threads:
            kept = [record for record, exists in zip(records, threads.map(described, records), strict=True) if exists]
        if kept and self.settings.acl is None:
            # An object overwritten meanwhile would lend its ACL to the old version's text.
            unchanged = {(record.id, record.watermark) for record in self._objects(token)[0]}
            kept = [r if (r.id, r.watermark) in unchanged else replace(r, watermark=None) for r in kept]
        return Page(records=kept, gaps=gaps)

    def _describe(self, record: Record) -> bool:
        """Fill in the permissions and tags. False if the object is gone."""
        remedy = "To go without object ACLs, set `acl`."
        try:
            record.permissions = self._operators_permissions or self._permissions(record.id)
            remedy = "To go without tags, set `tags: false`."
            record.user_metadata = self._tags(record.id) if self.settings.tags else {}
        except RecordError as error:
            if isinstance(error, S3Error) and error.code == "NoSuchKey":
                return False
            raise (PermissionsError if self.settings.acl is None else RecordError)(f"{error} {remedy}") from None
        return True

    def _permissions(self, key: str) -> Permissions:
        permissions = permissions_in(self._bucket.object(key, "s3:GetObjectAcl", "?acl").body)
        private = without_public_grants(permissions)
        return private if private != permissions and self._ignores_public_acls else permissions

    @cached_property
    def _ignores_public_acls(self) -> bool:
        """AWS applies this to the ACLs that it returns, but compatible servers may not."""
        try:
            block = parse(self._bucket.public_access_block(), "PublicAccessBlockConfiguration")
        except S3Error as error:
            if error.code in ("NoSuchPublicAccessBlockConfiguration", "NotImplemented"):
                return False
            raise
        return block.findtext("IgnorePublicAcls", "").lower() == "true"

    def _tags(self, key: str) -> Json:
        try:
            tagging = parse(self._bucket.object(key, "s3:GetObjectTagging", "?tagging").body, "Tagging")
        except S3Error as error:
            if error.code in ("NoSuchTagSet", "NotImplemented"):
                return {}
            raise
        return dict(sorted((tag.findtext("Key", ""), tag.findtext("Value", "")) for tag in tagging.iter("Tag")))

    def _record_in(self, key: str, headers: Mapping[str, str]) -> Record:
        try:
            size, modified = int(headers["content-length"]), parsedate_to_datetime(headers["last-modified"])
        except (KeyError, ValueError):
            raise RecordError("The server gave no size or date for the object") from None
        return self._record(key, headers.get("etag", ""), size, modified, headers.get("content-type"))

    def _record(self, key: str, etag: str, size: int, modified: datetime, content_type: str | None = None) -> Record:
        etag, seconds = etag.strip('"'), int(modified.timestamp())  # a listing has fractions, but a header doesn't
        parent, _, name = key.rstrip("/").rpartition("/")
        return Record(
            id=key,
            name=name,
            link=f"s3://{self.settings.bucket}/{quote(key)}",
            watermark=f"{etag}-{size}-{seconds}",
            permissions=None,
            system_metadata={"size": size, "modified_at": timestamp(seconds), "etag": etag, "parent_path": parent},
            content_type=content_type,
        )
