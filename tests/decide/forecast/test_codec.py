import math
import struct
import zlib

import pytest

from scaler.decide.forecast import DamagedError, History, NewerError, decode, encode, learn, predict, record
from tests.decide.forecast.rhythms import ZONE, Source, friday, local

STORED = encode(learn(History(ZONE), local(0), local(0, 2) + 100, 7300))
PREFIX, BODY = STORED[:6], zlib.decompress(STORED[6:])
#: Where the numbers begin.
NUMBERS = 64 + 12 + 1 + 256


def with_bytes(at, new):
    return PREFIX + zlib.compress(BODY[:at] + new + BODY[at + len(new) :])


def test_a_history_that_is_read_again_says_the_same():
    source = Source((friday(week), 600, 50) for week in range(1, 5))
    for week in range(1, 4):
        source.around(friday(week))
    before = source.watch(friday(4) - 3600, friday(4) - 180)
    after = decode(encode(before))
    assert (after.zone, after.until, after.minutes) == (ZONE, before.until, before.minutes)
    assert record(after) == record(before)
    assert predict(after, friday(4), friday(4) + 600) == predict(before, friday(4), friday(4) + 600)
    source.history = after
    assert min(source.floors(friday(4) - 180, friday(4))) == friday(4) - 60


def test_every_flipped_bit_and_every_cut_is_noticed():
    for at in range(8, len(STORED)):
        with pytest.raises(DamagedError):
            decode(STORED[:at])
        try:
            found = decode(STORED[:at] + bytes([STORED[at] ^ 4]) + STORED[at + 1 :])
        except DamagedError:
            continue
        # A compressed stream has a few bits to spare.
        assert encode(found) == STORED


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "does not begin"),
        (b'{"history": []}', "does not begin"),
        (PREFIX + zlib.compress(BODY[:-1]), "wrong length"),
        (PREFIX + zlib.compress(bytes(1_000_000)), "wrong length"),
        (with_bytes(NUMBERS, struct.pack("<d", math.nan)), "out of range"),
        (with_bytes(NUMBERS, struct.pack("<d", 1e15)), "out of range"),
        (with_bytes(64, struct.pack("<I", 2**32 - 1)), "out of range"),
        (with_bytes(len(BODY) - 4 * 24, struct.pack("<e", -1)), "out of range"),
    ],
    ids=range(8),
)
def test_damage_is_named(data, words):
    with pytest.raises(DamagedError, match=words):
        decode(data)


def test_a_newer_format_is_not_damage():
    with pytest.raises(NewerError, match="has format 2, and this release reads up to 1"):
        decode(b"ESFH\x02\x00whatever comes then")


def test_a_zone_that_is_no_longer_known_loses_nothing_else():
    found = decode(with_bytes(0, b"Europe/Atlantis"))
    assert (found.zone, found.past.slots) == ("UTC", decode(STORED).past.slots)
