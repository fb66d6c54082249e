"""Let concurrent requests share one trip to the store."""

import asyncio
from collections.abc import Callable, Sequence

MAX_GROUP = 256


class Grouped[Item, Result]:
    """Calls `work` in a thread, with all that arrived during its last call. A lone item never waits."""

    def __init__(self, work: Callable[[list[Item]], Sequence[Result]]) -> None:
        self._work = work
        self._waiting: list[tuple[Item, asyncio.Future[Result]]] = []
        self._task: asyncio.Task[None] | None = None

    async def __call__(self, item: Item) -> Result:
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, future))
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._run())
        return await asyncio.shield(future)

    async def _run(self) -> None:
        while group := self._waiting[:MAX_GROUP]:
            del self._waiting[:MAX_GROUP]
            try:
                results = await asyncio.to_thread(self._work, [item for item, _ in group])
            except Exception as error:
                for _, future in group:
                    future.set_exception(error)
            else:
                for (_, future), result in zip(group, results, strict=True):
                    future.set_result(result)
