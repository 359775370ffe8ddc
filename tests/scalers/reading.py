"""Sets a trigger up and reads it, without the daemon."""

from dataclasses import dataclass, field

from scalers import registry
from scalers.contract import ScalerError
from scalers.parameters import bind


@dataclass
class Given:
    auth: dict = field(default_factory=dict)
    env: dict = field(default_factory=dict)
    acting_as: object = None

    def identity(self, kind):
        return self.acting_as if isinstance(self.acting_as, kind) else None

    def parameter(self, name):
        return self.auth.get(name)

    def variable(self, name):
        return self.env[name]


@dataclass
class Tally:
    requests: int = 0

    def request(self):
        self.requests += 1

    def http_request(self, served, status, seconds):
        self.request()


def rabbitmq(host="amqp://broker/", queue="orders", *, auth=None, env=None, **metadata):
    return bind(
        registry.find("rabbitmq"),
        {"host": host, "queueName": queue, **metadata},
        Given(auth or {}, env or {}),
    )


async def read(*triggers, meter=None):
    """The result of one trigger, or the results of several that share an endpoint."""
    connection = triggers[0].endpoint().connection()
    try:
        results = await connection.read(triggers, meter or Tally())
    except ScalerError as error:
        results = [error] * len(triggers)
    finally:
        await connection.close()
    return results if len(triggers) > 1 else results[0]
