"""Prints a made-up trace for `scaler simulate`: four quiet weeks, with a rush each Friday at 17:00."""

import random
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

START = datetime(2026, 1, 5, tzinfo=ZoneInfo("Europe/Berlin"))

chance = random.Random(1)
print("timestamp,arrivals")
for minute in range(4 * 7 * 24 * 60):
    at = START + timedelta(minutes=minute)
    rush = at.weekday() == 4 and at.hour == 17 and at.minute < 20
    print(f"{at:%Y-%m-%d %H:%M},{round(chance.gauss(1200, 35)) if rush else chance.randrange(3)}")
