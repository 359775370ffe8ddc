"""Takes a connection string apart. asyncpg would fill its gaps from the daemon's files and environment.

No error quotes any of it.
"""

import re
from urllib.parse import parse_qsl, unquote

from scalers.limits import CONNINFO

# Possessive, so that a string which doesn't match is not tried in many ways.
_PAIR = re.compile(r"\s*+([\w.]++)\s*+=\s*+(?:'((?:[^'\\]|\\.)*+)'|(?!')((?:[^\s\\]|\\.)*+))", re.DOTALL)
_URL = re.compile(r"postgres(?:ql)?://([^/?#]*)(?:/([^?#]*))?(?:\?([^#]*))?")
_HOST = re.compile(r"(?:\[([^\]]*)\]|([^:]*))(?::(.*))?", re.DOTALL)


def parse(text: str) -> dict[str, str]:
    """libpq's keywords and their values. Empty ones are left out."""
    if len(text) > CONNINFO.most:
        raise ValueError(f"connection {CONNINFO.fault(len(text))}")
    if "\0" in text:
        raise ValueError("connection is not a connection string")
    options = _url(text) if re.match(r"[\w+]+(:\w+)?://", text) else _pairs(text)
    if "database" in options:
        options["dbname"] = options.pop("database")
    return {name: value for name, value in options.items() if value}


def _pairs(text: str) -> dict[str, str]:
    options, position = {}, 0
    while position < len(text):
        if not (pair := _PAIR.match(text, position)):
            raise ValueError("connection must be a postgresql:// URL, or pairs such as host=name user=name")
        options[pair[1]] = re.sub(r"\\(.)", r"\1", pair[2] or pair[3] or "", flags=re.DOTALL)
        position = pair.end()
    return options


def _url(text: str) -> dict[str, str]:
    if not text.startswith(("postgres://", "postgresql://")):
        raise ValueError("connection must start with postgresql:// or postgres://, with no driver's name")
    parts = _URL.fullmatch(text)
    query = parse_qsl(parts[3] or "", keep_blank_values=True) if parts else []
    # In postgres://user:12/34@host, "user:12" would pass for the server.
    if not parts or "@" in (parts[2] or "") or not all(re.fullmatch(r"[\w.]+", name) for name, _ in query):
        raise ValueError(
            'connection is ambiguous: percent-encode "/", "?", "#" and "@" in its password and database '
            "(%2F, %3F, %23, %40)"
        )
    login, _, servers = parts[1].rpartition("@")
    user, _, password = login.partition(":")
    hosts = [found for each in servers.split(",") if (found := _HOST.fullmatch(each))]
    options = {
        "host": ",".join(each[1] or each[2] or "" for each in hosts),
        "port": ",".join(each[3] or "" for each in hosts),
        "user": user,
        "password": password,
        "dbname": parts[2] or "",
    }
    return {name: unquote(value) for name, value in options.items()} | dict(query)
