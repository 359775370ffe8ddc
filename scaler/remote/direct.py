"""Asks one daemon at its own address."""

from contextlib import aclosing

from scaler.remote.answers import Answers, RemoteError, filters
from scalers.contract import ScalerError
from scalers.http import JsonClient, origin, parse_url

_TIMEOUT = 10


class Direct:
    def __init__(self, address: str, namespace: str, name: str) -> None:
        """`address` may lack its scheme, as --listen does. The ValueError follows the option's name."""
        url = parse_url(address if "://" in address else f"http://{address}")
        path = f"{url.path.rstrip('/').removesuffix('/explain')}/explain"
        self._url = url.with_path(path).with_query(filters(namespace, name))

    async def ask(self) -> Answers:
        """Raises a RemoteError."""
        address, answers = origin(self._url), Answers()
        # A forwarded port is on this machine, whatever HTTP_PROXY says.
        local = self._url.host in ("localhost", "127.0.0.1", "::1")
        try:
            async with aclosing(JsonClient(address, {}, None, _TIMEOUT, direct=local)) as client:
                answers.take(address, await client.request("GET", self._url))
        except ScalerError as error:
            raise RemoteError(f"{error}; --daemon must lead to the daemon's --listen address") from None
        if not answers.leaders:
            raise RemoteError(f"{address} is a standby: ask the leader, or leave --daemon out to find it")
        return answers
