"""The settings that every source takes."""

from datetime import timedelta
from typing import Annotated, Any, ClassVar

import msgspec
from pydantic import PlainSerializer, PlainValidator

from pipelines_project.config.base import Section
from pipelines_project.model.access import Acl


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

    type: str
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    acl: Annotated[Acl, PlainValidator(_read_acl), PlainSerializer(msgspec.to_builtins)] | None = None
    permission_sweep: timedelta = timedelta(0)
    """How often every record's permissions are read again. Zero means on every run."""
