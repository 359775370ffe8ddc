"""When an expression next matches.

The search runs on what the zone's clocks show. So a time that they skip has passed once they have jumped,
and a time that they repeat has passed the first time, unless the expression is for every hour.
"""

from datetime import UTC, datetime

from cronsim import CronSim, CronSimError

from scalers.cron.dialect import translate
from scalers.cron.zones import zone_named

#: Clocks are changed on a quarter of an hour.
_QUARTER = 900
_NEVER = datetime(9000, 1, 1, tzinfo=UTC)


class Recurrence:
    def __init__(self, expression: str, zone: str) -> None:
        self.fields, own_zone = translate(expression)
        self.zone = zone_named(own_zone or zone)
        self._hourly = self.fields.split()[1] in ("*", ",".join(map(str, range(24))))
        #: The last search's start and result. It holds for any time between the two.
        self._from = self._next = _NEVER.replace(tzinfo=self.zone)
        try:
            CronSim(self.fields, self._from)
            self.never = False
        except CronSimError:
            # Only a day that none of the months has is left to be refused.
            self.never = True

    def after(self, now: float) -> datetime:
        """In `zone`. Python compares two times in one zone by what its clocks show."""
        shown = self._reached(now)
        if not self._from <= shown < self._next:
            naive = _NEVER if self.never else next(CronSim(self.fields, shown.replace(tzinfo=None)))
            self._from, self._next = shown, naive.replace(tzinfo=self.zone)
        return self._next

    def wait(self, now: float) -> float:
        """Seconds for which `after` is sure to stay the same."""
        shown = datetime.fromtimestamp(now, self.zone)
        seconds = (self.after(now) - shown).total_seconds()
        steady = datetime.fromtimestamp(now + seconds, self.zone).utcoffset() == shown.utcoffset()
        return seconds if steady else min(seconds, _QUARTER - now % _QUARTER)

    def _reached(self, now: float) -> datetime:
        """While the clocks repeat an hour, the last second that they showed before they went back."""
        shown = datetime.fromtimestamp(now, self.zone)
        while shown.fold and not self._hourly:
            now -= now % _QUARTER + 1
            shown = datetime.fromtimestamp(now, self.zone)
        return shown
