"""A database and the login for it, from libpq's keywords."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, Self, get_args

from scalers.identity.renewal import Grant
from scalers.limits import ITEMS
from scalers.network import Address
from scalers.tls import Tls

SslMode = Literal["disable", "allow", "prefer", "require", "verify-ca", "verify-full"]

_CONNECT_TIMEOUT, _LONGEST_CONNECT_TIMEOUT = 5, 15
#: The values that a keyword may have. The first is its default.
_CHOICES = {
    "sslmode": ("prefer", *(each for each in get_args(SslMode) if each != "prefer")),
    "target_session_attrs": ("any", "read-write", "read-only", "primary", "standby", "prefer-standby"),
    "sslnegotiation": ("postgres", "direct"),
    "channel_binding": ("prefer", "disable"),
    "gssencmode": ("prefer", "disable"),
    "sslsni": ("1",),
}
_PEM = "give ca, cert and key in a TriggerAuthentication"
_FILES = {
    **dict.fromkeys(("sslrootcert", "sslcert", "sslkey"), _PEM),
    **dict.fromkeys(("sslcrl", "sslcrldir", "sslkeylogfile"), "leave it out"),
    **dict.fromkeys(("service", "servicefile", "passfile"), "put its settings in the string"),
}
_UNSUPPORTED = re.compile(
    r"hostaddr|replication|require_auth|requirepeer|requiressl|load_balance_hosts|(gss|krb|oauth|scram|ssl)\w*"
)
#: They tune a client that is not this one, and can't change a result.
_TUNING = re.compile(
    r"keepalives\w*|tcp_user_timeout|client_encoding|fallback_application_name"
    r"|default_query_exec_mode|(statement|description)_cache_capacity|m(in|ax)_protocol_version"
)


@dataclass(frozen=True, slots=True)
class Database:
    #: Tried in order.
    servers: tuple[Address, ...]
    name: str = field(repr=False)
    user: str = field(repr=False)
    password: str | Grant[str] = field(repr=False)
    sslmode: str
    tls: Tls
    direct_tls: bool
    #: target_session_attrs
    wanted: str
    connect_timeout: int
    #: For the server, such as search_path.
    settings: tuple[tuple[str, str], ...] = field(repr=False)

    @property
    def encrypted(self) -> bool:
        """Whether it never connects without TLS."""
        return self.sslmode in ("require", "verify-ca", "verify-full")

    def verified(self) -> Self:
        """With verify-full in place of any other mode that may use TLS."""
        if self.sslmode == "disable":
            return self
        return replace(self, sslmode="verify-full", tls=replace(self.tls, verify=True, check_name=True))

    @classmethod
    def of(cls, keywords: Mapping[str, str], tls: Tls) -> Self:
        """Raises a ValueError that quotes no value."""
        rest = dict(keywords)
        if rest.get("sslrootcert") == "system":
            del rest["sslrootcert"]
            rest["sslmode"] = "verify-full"
        if rest.get("channel_binding") == "require":
            raise ValueError(
                "channel_binding=require in connection is not supported: remove it, "
                "and set sslmode=verify-full, which also proves who the server is"
            )
        chosen = {name: _chosen(name, rest.pop(name, choices[0])) for name, choices in _CHOICES.items()}
        _refuse_the_unsupported(rest)
        servers = _servers(rest.pop("host", ""), rest.pop("port", ""))
        if not (user := rest.pop("user", "")):
            raise ValueError("connection names no user")
        if not re.fullmatch(r"[0-9]{1,9}", timeout := rest.pop("connect_timeout", "0")):
            raise ValueError("connect_timeout in connection must be a whole number of seconds")
        # As in libpq, a CA makes `require` check the certificate.
        sslmode = "verify-ca" if chosen["sslmode"] == "require" and tls.ca else chosen["sslmode"]
        name, password = rest.pop("dbname", user), rest.pop("password", "")
        settings = {"application_name": "event-scaler"} | rest
        database = cls(
            servers=servers,
            name=name,
            user=user,
            password=password,
            sslmode=sslmode,
            tls=replace(
                tls,
                verify=sslmode.startswith("verify"),
                protocol="postgresql",
                check_name=sslmode == "verify-full",
            ),
            direct_tls=chosen["sslnegotiation"] == "direct",
            wanted=chosen["target_session_attrs"],
            connect_timeout=min(int(timeout) or _CONNECT_TIMEOUT, _LONGEST_CONNECT_TIMEOUT),
            settings=tuple(sorted(each for each in settings.items() if not _TUNING.fullmatch(each[0]))),
        )
        if database.direct_tls and not database.encrypted:
            raise ValueError("sslnegotiation=direct needs sslmode require, verify-ca or verify-full")
        return database


def _chosen(name: str, value: str) -> str:
    if value not in _CHOICES[name]:
        raise ValueError(f"{name} in connection is supported only as {' or '.join(_CHOICES[name])}")
    return value


def _refuse_the_unsupported(keywords: Mapping[str, str]) -> None:
    for name, value in keywords.items():
        if name in _FILES:
            raise ValueError(
                f"connection has {name}, and files are never read for a manifest: {_FILES[name]}"
            )
        if _UNSUPPORTED.fullmatch(name):
            raise ValueError(f"{name[:40]} in connection is not supported")
        if "\0" in value:
            raise ValueError("a connection's parameters cannot hold a NUL character")


def _servers(hosts: str, ports: str) -> tuple[Address, ...]:
    if not hosts:
        raise ValueError("connection names no host")
    names, numbers = ([each.strip() for each in text.split(",")] for text in (hosts, ports))
    if len(names) > ITEMS.most:
        raise ValueError(f"host {ITEMS.fault(len(names))}")
    if any(name.startswith(("/", "@")) for name in names):
        raise ValueError("host is a Unix socket, and the daemon's own are never opened for a manifest")
    try:
        paired = zip(names, numbers * len(names) if len(numbers) == 1 else numbers, strict=True)
        return tuple(Address.of(name, number or 5432) for name, number in paired)
    except ValueError:
        raise ValueError(
            "host must be a name or an IP address, and port a number for all or for each"
        ) from None
