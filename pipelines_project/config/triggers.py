"""A pipeline's `trigger`."""

import re
from datetime import datetime, timedelta
from functools import cache
from itertools import islice, pairwise, takewhile
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field

from pipelines_project.config.base import Section

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}
_TERM = r"(\*|(\d+|[a-z]{3})(-(\d+|[a-z]{3}))?)(/\d+)?"
_FIELD = rf"{_TERM}(,{_TERM})*"
# Cron's dialects differ beyond this, which cronsim and Dagster read alike.
_CRON = re.compile(rf"{_FIELD} {_FIELD} ({_FIELD}|l) {_FIELD} ({_FIELD}|[0-6]#[1-5])", re.ASCII)


def _cron(given: str) -> str:
    from cronsim import CronSim, CronSimError

    expression = " ".join(given.lower().split())
    expression = _NICKNAMES.get(expression, expression)
    if not _CRON.fullmatch(expression):
        raise ValueError("should be five cron fields (minute, hour, day, month, weekday), such as `0 6 * * 1-5`")
    try:
        next(CronSim(expression, datetime(2000, 1, 1)))
    except (CronSimError, StopIteration) as error:
        raise ValueError(f"isn't a valid cron expression: {str(error).lower() or 'it never fires'}") from None
    return expression


@cache
def _longest_gap(expression: str) -> timedelta:
    """Days and times of day are walked apart, as a year has half a million minutes."""
    from cronsim import CronSim

    minute, hour, *days = expression.split()
    start = datetime(2000, 1, 1) - timedelta(seconds=1)
    times = list(takewhile(lambda time: time.day == 1, CronSim(f"{minute} {hour} * * *", start)))
    dates = list(islice(CronSim(f"0 0 {' '.join(days)}", start), 2 if set(days) == {"*"} else 800))
    overnight = max(later - earlier for earlier, later in pairwise(dates)) - (times[-1] - times[0])
    return max([overnight, *(later - earlier for earlier, later in pairwise(times))])


def _timezone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except KeyError, ValueError, OSError:
        raise ValueError("should be an IANA time zone, such as Europe/Berlin") from None


def _at_least(shortest: timedelta, written: str) -> AfterValidator:
    def check(duration: timedelta) -> timedelta:
        if duration < shortest:
            raise ValueError(f"should be at least {written}")
        return duration

    return AfterValidator(check)


Cron = Annotated[str, AfterValidator(_cron)]


class ManualTrigger(Section):
    type: Literal["manual"] = "manual"

    def longest_gap(self) -> None:
        return None


class CronTrigger(Section):
    type: Literal["cron"]
    expression: Cron
    timezone: Annotated[str, AfterValidator(_timezone)] = "UTC"

    def longest_gap(self) -> timedelta:
        return _longest_gap(self.expression)


class IntervalTrigger(Section):
    type: Literal["interval"]
    duration: Annotated[timedelta, _at_least(timedelta(minutes=1), "PT1M. To react sooner, use `type: on_change`")]

    @property
    def expression(self) -> str | None:
        """The same in cron, which can say "every 15 minutes" but not "every 90"."""
        minutes, hours = self.duration / timedelta(minutes=1), self.duration / timedelta(hours=1)
        if minutes.is_integer() and minutes < 60 and not 60 % minutes:
            return "* * * * *" if minutes == 1 else f"*/{minutes:.0f} * * * *"
        if hours.is_integer() and not 24 % hours:
            return {1.0: "0 * * * *", 24.0: "0 0 * * *"}.get(hours, f"0 */{hours:.0f} * * *")
        return None

    def longest_gap(self) -> timedelta:
        return self.duration


class OnChangeTrigger(Section):
    type: Literal["on_change"]
    poll_interval: Annotated[timedelta, _at_least(timedelta(seconds=1), "PT1S")] | None = None
    """The time between looks at the source. By default, short for a folder and longer for a remote service."""
    max_interval: Annotated[timedelta, _at_least(timedelta(minutes=1), "PT1M")] = timedelta(hours=1)
    """A sync starts at least this often, for what a look can't see."""

    def longest_gap(self) -> timedelta:
        return self.max_interval


AnyTrigger = Annotated[ManualTrigger | CronTrigger | IntervalTrigger | OnChangeTrigger, Field(discriminator="type")]
