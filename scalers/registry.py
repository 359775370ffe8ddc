"""Finds a scaler by its trigger type, importing it on first use."""

import gc
from functools import cache
from importlib.metadata import EntryPoint, entry_points

from scalers.contract import ParameterError, Scaler
from scalers.parameters import suggestion

GROUP = "event_scaler.scalers"

_BUILT_IN = {
    "apache-kafka": "scalers.kafka:ApacheKafka",
    "azure-servicebus": "scalers.servicebus:ServiceBus",
    "kafka": "scalers.kafka:Kafka",
    "rabbitmq": "scalers.rabbitmq:RabbitMQ",
}


@cache
def _known() -> dict[str, EntryPoint]:
    built_in = (EntryPoint(name, target, GROUP) for name, target in _BUILT_IN.items())
    return {entry.name: entry for entry in (*entry_points(group=GROUP), *built_in)}


def types() -> list[str]:
    return sorted(_known())


def find(trigger_type: str) -> type[Scaler]:
    if trigger_type not in _known():
        names = types()
        hint = suggestion(trigger_type, names) or f"; the supported types are: {', '.join(names)}"
        raise ParameterError(f'trigger type "{trigger_type}" is not supported{hint}')
    try:
        return _load(trigger_type)
    except ImportError as error:
        raise ParameterError(f'trigger type "{trigger_type}" cannot be loaded: {error}') from error


@cache
def _load(trigger_type: str) -> type[Scaler]:
    scaler: type[Scaler] = _known()[trigger_type].load()
    # Modules live for ever, yet each full collection would block the loop to walk their 100,000 objects.
    gc.freeze()
    return scaler
