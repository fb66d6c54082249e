"""The settings that every source takes."""

from datetime import timedelta
from typing import Annotated, Any, ClassVar

import msgspec
from pydantic import PlainSerializer, PlainValidator

from pipelines_project.config.base import Section
from pipelines_project.model.access import Acl
from pipelines_project.model.text import digest


def _read_acl(value: Any) -> Acl:
    try:
        return value if isinstance(value, Acl) else msgspec.convert(value, Acl)
    except msgspec.ValidationError as error:
        raise ValueError(f"{error}. The fields are {', '.join(Acl.__struct_fields__)}") from None


class SourceSettings(Section):
    connector: ClassVar[str]
    """The class that these settings are for. By name, so that a run imports only the SDK that it needs."""
    extra: ClassVar[tuple[str, str] | None] = None
    """The extra that the connector can't be imported without, and a module of it."""
    place: ClassVar[tuple[str, ...]]
    """The keys that say where the source is, as opposed to how to reach it or what to take from it."""
    states_types: ClassVar[bool] = False
    """Whether a record's `content_type` can be believed over its name."""

    type: str
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    acl: Annotated[Acl, PlainValidator(_read_acl), PlainSerializer(msgspec.to_builtins)] | None = None
    permission_sweep: timedelta = timedelta(0)
    """How often every record's permissions are read again. Zero means on every run."""

    @property
    def origin(self) -> str:
        return digest(self.model_dump_json(include={"type", *self.place}))

    def path_of(self, record_id: str, name: str, location: str | None) -> str | None:
        """What `include` and `exclude` are matched against, if that can be told without the source."""
        return None
