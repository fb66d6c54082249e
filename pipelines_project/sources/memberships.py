"""What the readers of a service's groups share."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager

from pipelines_project.model.errors import ConfigError, RecordError, UnavailableError
from pipelines_project.model.people import Group
from pipelines_project.model.text import Json
from pipelines_project.sources.drives.api import Api, RefusedError

THREADS = 8


@contextmanager
def reading(api: Api, remedy: str) -> Iterator[None]:
    """Closes `api`. No record is to blame for a failure, and a refusal says which rights to grant."""
    try:
        with closing(api):
            yield
    except RecordError as error:
        if isinstance(error, RefusedError) and error.is_denial:
            raise ConfigError(f"{error}. {remedy}") from None
        raise UnavailableError(str(error)) from None


def with_members(listed: Iterable[Json], read: Callable[[Json], Sequence[Group]]) -> Iterator[Group]:
    """Reads several groups at once, in order, and only a few ahead of the consumer."""

    def unless_deleted(group: Json) -> Sequence[Group]:
        try:
            return read(group)
        except RefusedError as error:
            if error.status != 404:
                raise
            return ()

    pool, ahead = ThreadPoolExecutor(THREADS), deque[Future[Sequence[Group]]]()
    try:
        for group in listed:
            ahead.append(pool.submit(unless_deleted, group))
            if len(ahead) > 4 * THREADS:
                yield from ahead.popleft().result()
        while ahead:
            yield from ahead.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
