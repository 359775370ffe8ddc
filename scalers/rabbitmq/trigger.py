"""The parameters of a `rabbitmq` trigger."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Annotated, ClassVar, Literal, Self
from urllib.parse import quote_plus

from pydantic import Field, FiniteFloat, SecretStr, field_validator, model_validator

from scalers.contract import Endpoint, From, Origin, Scaler, Signal
from scalers.rabbitmq.amqp import AmqpEndpoint
from scalers.rabbitmq.broker import Broker, parse_host
from scalers.rabbitmq.management import ManagementEndpoint
from scalers.rabbitmq.modes import UNITS, Mode, Operation
from scalers.tls import Tls

_DEFAULT_QUEUE_LENGTH = 20
_DEFAULT_TIMEOUT_MS = 3000
_MAX_NAME_BYTES = 255

_Auth = Annotated[SecretStr | None, From(Origin.AUTH)]
_Login = Annotated[SecretStr | None, From(Origin.AUTH, Origin.ENV)]
_MANAGEMENT_ONLY = "needs the management API: use an http:// or https:// host"


class RabbitMQ(Scaler):
    label: ClassVar[str] = "rabbitMQScaler"
    unsupported: ClassVar[Mapping[str, str]] = dict.fromkeys(
        ("workloadIdentityResource", "oauthTokenURI"), "use a password or a client certificate"
    )

    host: Annotated[SecretStr, From(Origin.METADATA, Origin.AUTH, Origin.ENV)]
    protocol: Annotated[Literal["auto", "amqp", "http"], From(Origin.METADATA, Origin.AUTH)] = "auto"
    vhost_name: Annotated[str | None, From(Origin.METADATA, Origin.AUTH)] = None
    queue_name: str
    mode: Mode | None = None
    # KEDA reads 0 as absent in these two.
    value: FiniteFloat = Field(0, ge=0)
    queue_length: FiniteFloat = Field(0, ge=0)
    activation_value: FiniteFloat = 0
    use_regex: bool = False
    operation: Operation = "sum"
    page_size: int = Field(100, gt=0)
    exclude_unacknowledged: bool = False
    timeout: int = Field(0, ge=0, le=3_600_000)
    username: _Login = None
    password: _Login = None
    tls: Annotated[Literal["enable", "disable"], From(Origin.AUTH)] = "disable"
    ca: _Auth = None
    cert: _Auth = None
    key: _Auth = None
    key_password: _Auth = None
    unsafe_ssl: bool = False

    def signal(self) -> Signal:
        mode = self.mode or "QueueLength"
        name = f"`{self.queue_name}`"
        subject = f"the queues that match {name} ({self.operation})" if self.use_regex else name
        blind = "AMQP shows ready messages only: unacknowledged ones are counted with an http:// host"
        return Signal(
            target=self.value or self.queue_length or _DEFAULT_QUEUE_LENGTH,
            unit=f"{UNITS[mode]} {subject}",
            metric=re.sub("[.%]", "-", f"rabbitmq-{quote_plus(self.queue_name)}"),
            backlog=mode == "QueueLength",
            note=blind if self._broker().protocol == "amqp" else None,
        )

    def endpoint(self) -> Endpoint:
        broker = self._broker()
        if broker.protocol == "amqp":
            return AmqpEndpoint(broker)
        return ManagementEndpoint(broker, (self.timeout or _DEFAULT_TIMEOUT_MS) / 1000)

    def warnings(self) -> Iterator[str]:
        if not self._broker().secure and (self.tls == "enable" or self.ca or self.cert):
            yield "the connection is not encrypted: TLS needs an amqps:// or https:// host"

    @field_validator("timeout", mode="before")
    @classmethod
    def _milliseconds(cls, text: str) -> str | int:
        if duration := re.fullmatch(r"(\d{1,9}(?:\.\d+)?)(ms|s|m)", text):
            return round(float(duration[1]) * {"ms": 1, "s": 1000, "m": 60_000}[duration[2]])
        return text

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if faults := [*self._target_faults(), *self._connection_faults()]:
            raise ValueError("; ".join(faults))
        return self

    def _target_faults(self) -> Iterator[str]:
        if self.queue_length and (self.mode or self.value):
            yield "queueLength is the old form of mode and value: give one or the other"
        elif self.mode and not self.value:
            yield "mode needs a value above 0"
        elif self.value and not self.mode:
            yield 'value needs a mode, such as "QueueLength"'
        if not self.use_regex and len(self.queue_name.encode()) > _MAX_NAME_BYTES:
            yield f"queueName is longer than RabbitMQ's {_MAX_NAME_BYTES} bytes"

    def _connection_faults(self) -> Iterator[str]:
        if bool(self.username) != bool(self.password):
            yield "username and password must be given together"
        if bool(self.cert) != bool(self.key):
            yield "cert and key must be given together"
        try:
            broker = self._broker()
        except ValueError as error:
            yield str(error)
            return
        if len(broker.vhost.encode()) > _MAX_NAME_BYTES:
            yield f"the vhost's name is longer than RabbitMQ's {_MAX_NAME_BYTES} bytes"
        if self.protocol not in ("auto", broker.protocol):
            yield f'protocol is "{self.protocol}" but host starts with {broker.scheme}://'
        elif broker.protocol == "amqp":
            wanted = {
                f"mode {self.mode}": self.mode not in (None, "QueueLength"),
                "useRegex": self.use_regex,
                "excludeUnacknowledged": self.exclude_unacknowledged,
                "timeout": self.timeout,
            }
            yield from (f"{name} {_MANAGEMENT_ONLY}" for name, given in wanted.items() if given)

    def _broker(self) -> Broker:
        broker = parse_host(self.host.get_secret_value())
        ca, cert, key, key_password = map(_reveal, (self.ca, self.cert, self.key, self.key_password))
        tls = Tls(ca, cert, key, key_password, verify=not self.unsafe_ssl)
        return replace(
            broker,
            vhost=self.vhost_name or broker.vhost,
            username=_reveal(self.username) or broker.username,
            password=_reveal(self.password) or broker.password,
            tls=tls if broker.secure else None,
        )


def _reveal(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None
