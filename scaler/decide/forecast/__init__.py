"""Learns the daily and weekly rhythm of one source's arrivals. Times here are Unix seconds."""

from scaler.decide.forecast.codec import FORMAT, DamagedError, NewerError, decode, encode
from scaler.decide.forecast.history import History, join, learn
from scaler.decide.forecast.outlook import Outlook, Record, anticipate, predict, record

__all__ = [
    "FORMAT",
    "DamagedError",
    "History",
    "NewerError",
    "Outlook",
    "Record",
    "anticipate",
    "decode",
    "encode",
    "join",
    "learn",
    "predict",
    "record",
]
