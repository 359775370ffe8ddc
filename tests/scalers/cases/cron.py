from contextlib import asynccontextmanager

from tests.scalers.case import Case

EVERY_MINUTE, NEW_YEAR = "* * * * *", "0 0 1 1 *"


@asynccontextmanager
async def windows(request):
    # An end that comes every minute is never later than the next start.
    yield [(CASE.scaler(start=NEW_YEAR, end=EVERY_MINUTE, desiredReplicas=str(n)), n) for n in (3, 7)]


CASE = Case(
    type="cron",
    metadata={"timezone": "Europe/Oslo", "start": "0 8 * * *", "end": "0 18 * * *", "desiredReplicas": "3"},
    malformed={"timezone": "Oslo", "start": "@daily", "end": "0 24 * * *", "desiredReplicas": "0"},
    working=windows,
    remote=False,
)
CASES = [CASE]
