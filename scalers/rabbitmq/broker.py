"""Takes the `host` URL apart. Clients are given the parts, and no error quotes any of it."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from urllib.parse import parse_qs, unquote, urlsplit

from scalers.tls import Tls

_PORTS = {"amqp": 5672, "amqps": 5671, "http": 80, "https": 443}
_FILE_OPTIONS = ("cacertfile", "cafile", "capath", "certfile", "keyfile")


@dataclass(frozen=True, slots=True)
class Broker:
    scheme: str
    host: str
    port: int
    #: The path in front of the management API, still percent-encoded.
    prefix: str
    vhost: str
    username: str | None = field(repr=False)
    password: str | None = field(repr=False)
    #: The name on the broker's certificate, where it is not `host`.
    server_name: str | None = None
    tls: Tls | None = None

    @property
    def protocol(self) -> str:
        return self.scheme.removesuffix("s")

    @property
    def secure(self) -> bool:
        return self.scheme.endswith("s")

    @property
    def address(self) -> str:
        return f"{self.scheme}://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"

    def locate(self, queue: str) -> str:
        return f"queue `{queue}` in vhost `{self.vhost}` on {self.address}"


# Thousands of triggers name the same few brokers, and each asks several times.
@lru_cache(maxsize=16)
def parse_host(url: str) -> Broker:
    scheme, separator, rest = url.partition("://")
    scheme = scheme.lower()
    if not separator or scheme not in _PORTS:
        raise ValueError("host must start with amqp://, amqps://, http:// or https://")
    userinfo, _, location = rest.rpartition("@")
    if re.search("[/?#]", userinfo):
        # In amqp://user:a@b/c@d, "b" may be the broker or a piece of the password, and so may "d".
        raise ValueError(
            'host is ambiguous: percent-encode "/", "?", "#" and "@" in its password and vhost '
            "(%2F, %3F, %23, %40), or give username, password and vhostName as parameters"
        )
    if "$(" in location:
        raise ValueError("host still contains $(...): that variable is not defined before it is used")
    try:
        parts = urlsplit(f"//{location}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = None
    if not host or not re.fullmatch(r"[\w.:-]+", host):
        raise ValueError("host must have the form scheme://user:password@name:port/vhost")
    options = parse_qs(parts.query)
    if named := [option for option in _FILE_OPTIONS if option in options]:
        raise ValueError(
            f"host has the option {named[0]}, and files are never read for a manifest: "
            "give ca, cert and key in a TriggerAuthentication"
        )
    prefix, vhost = "", parts.path[1:]
    if scheme.startswith("http"):
        prefix, _, vhost = parts.path.rpartition("/")
    username, _, password = userinfo.partition(":")
    return Broker(
        scheme=scheme,
        host=host,
        port=port or _PORTS[scheme],
        prefix=prefix.rstrip("/"),
        vhost=unquote(vhost) or "/",
        username=unquote(username) or None,
        password=unquote(password) or None,
        server_name=options.get("server_name_indication", [None])[0],
    )
