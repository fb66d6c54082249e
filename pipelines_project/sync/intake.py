"""Between a connector's records and the form in which they are stored."""

from collections.abc import Mapping
from urllib.parse import quote

from pipelines_project.agents import Task
from pipelines_project.config.sources.base import LINK_FIELD
from pipelines_project.model.access import Permissions
from pipelines_project.model.errors import MalformedError, PermissionsError, describe
from pipelines_project.model.record import ListedRecord
from pipelines_project.model.text import Json, as_title, clean, escape_id, from_json, number_for, to_json, unescape_id
from pipelines_project.sources import Record
from pipelines_project.store import Transaction, acls
from pipelines_project.sync.pipeline import Pipeline

MAX_METADATA_DEPTH = 64


class Intake:
    """Collects the permissions that the records refer to, until they are saved."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._supplied = pipeline.supplied_permissions
        self._link = pipeline.config.source.link
        self._unsaved: dict[int, Permissions] = {}

    def take(self, record: Record, must_have_permissions: bool) -> ListedRecord:
        permissions, acl_id, error = record.permissions, None, None
        try:
            system_metadata = _as_json(record.system_metadata)
            user_metadata = _as_json(dict(sorted(record.user_metadata.items()))) if record.user_metadata else "{}"
        except Exception as failure:  # its message may quote a value
            system_metadata = user_metadata = "{}"
            cause = failure if isinstance(failure, MalformedError) else type(failure).__name__
            permissions = MalformedError(f"The record's metadata can't be stored as JSON: {cause}")
        if self._supplied is not None and not isinstance(permissions, MalformedError):
            permissions = self._supplied if permissions is not None or must_have_permissions else None
        if isinstance(permissions, Permissions):
            self._unsaved[acl_id := permissions.id] = permissions
        elif permissions is not None or must_have_permissions:
            error = describe(permissions or PermissionsError("The source gave no permissions for this record"))
        content_type, title = (
            record.content_type and clean(record.content_type),
            record.title and as_title(record.title),
        )
        listed = ListedRecord(
            escape_id(record.id),
            clean(record.name),
            record.link and clean(record.link),
            record.location and escape_id(record.location),
            record.watermark and escape_id(record.watermark),
            acl_id,
            system_metadata,
            user_metadata,
            number_for(f"{content_type}\0{title}") if content_type or title else 0,
            None,
            content_type,
            title,
            error,
        )
        if self._link:
            fields = {"path": listed.path_and_date()[0], "name": clean(record.name), "id": clean(record.id)}
            listed.link = LINK_FIELD.sub(lambda field: quote(fields[field[1]]), self._link)
        return listed

    def save_permissions(self, tx: Transaction) -> None:
        acls.save(tx, self._unsaved.values())
        tx.last_writes.append(self._unsaved.clear)


def as_given(listed: ListedRecord, permissions: Mapping[int, Permissions]) -> Record | None:
    if listed.name is None:
        return None
    return Record(
        unescape_id(listed.id),
        listed.name,
        listed.link,
        listed.watermark and unescape_id(listed.watermark),
        None if listed.acl_id is None else permissions[listed.acl_id],
        from_json(listed.system_metadata),
        from_json(listed.user_metadata),
        listed.content_type,
        listed.location and unescape_id(listed.location),
        listed.title,
    )


def new_task(pipeline: Pipeline, record: ListedRecord, text: str, title: str | None, inputs: tuple[str, ...]) -> Task:
    metadata = {} if record.user_metadata == "{}" else from_json(record.user_metadata)
    task = Task(name := str(record.name), text, metadata, None, title or name)
    if inputs:
        asked = optional_inputs(pipeline, record, inputs)
        task.path, task.modified_at = asked.get("path"), asked.get("modified_at")
    return task


def optional_inputs(pipeline: Pipeline, record: ListedRecord, inputs: tuple[str, ...]) -> dict[str, str | None]:
    system, name = from_json(record.system_metadata), str(record.name)
    folder, modified_at = system.get("parent_path"), system.get("modified_at") or system.get("last_modified")
    path = pipeline.config.source.path_of(record.id, name, record.location)
    values = {
        "path": path or (f"{folder}/{name}" if folder else system.get("path") or name),
        "modified_at": modified_at and str(modified_at),
    }
    return {name: values[name] for name in inputs}


def _as_json(metadata: Json) -> str:
    encoded = to_json(metadata)
    if len(encoded) > 2 * MAX_METADATA_DEPTH and encoded.count("[") + encoded.count("{") > MAX_METADATA_DEPTH:
        level = [from_json(encoded)]
        for _ in range(MAX_METADATA_DEPTH):
            nested = (each.values() if isinstance(each, dict) else each for each in level)
            level = [item for items in nested for item in items if isinstance(item, dict | list)]
        if level:
            raise MalformedError(f"it is nested more than {MAX_METADATA_DEPTH} deep")
    return encoded
