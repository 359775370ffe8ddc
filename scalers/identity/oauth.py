"""OAuth 2.0's client credentials grant."""

import re
from base64 import b64encode
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import quote_plus

from yarl import URL

from scalers.contract import Identity, SourceError
from scalers.http import StatusError, origin
from scalers.identity.exchange import is_token, visit
from scalers.identity.renewal import Issued, RefusedError
from scalers.tls import Tls

__all__ = ["ClientCredentials", "RefusedError", "request_token"]

#: For a token whose issuer doesn't say how long it lasts.
_ASSUMED_SECONDS = 300


@dataclass(frozen=True, slots=True)
class ClientCredentials(Identity):
    provider = "oauth2"

    token_url: URL = field(repr=False)
    client_id: str
    client_secret: str = field(repr=False)
    scopes: tuple[str, ...] = ()
    #: Further fields of the request, such as `audience`.
    parameters: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    tls: Tls = field(default_factory=Tls)

    async def fetch(self) -> Issued[str]:
        form = dict(self.parameters) | ({"scope": " ".join(self.scopes)} if self.scopes else {})
        login = b64encode(f"{quote_plus(self.client_id)}:{quote_plus(self.client_secret)}".encode()).decode()
        # Servers should take the secret in the header, and some take it in the form alone.
        with suppress(RefusedError):
            return await request_token(self.token_url, form, self.tls, {"Authorization": f"Basic {login}"})
        form |= {"client_id": self.client_id, "client_secret": self.client_secret}
        return await request_token(self.token_url, form, self.tls)


async def request_token(
    url: URL, form: Mapping[str, str], tls: Tls, headers: Mapping[str, str] | None = None
) -> Issued[str]:
    address = origin(url)
    try:
        async with visit(url, headers, tls) as client:
            reply = await client.request("POST", url, form={**form, "grant_type": "client_credentials"})
    except SourceError as error:
        if isinstance(error, StatusError) and error.status in (400, 401, 403):
            raise RefusedError(f"{address} refused to issue a token ({_codes(error)})") from None
        raise SourceError(f"cannot get a token: {error}") from None
    match reply:
        case {"access_token": str(token)} if is_token(token):
            seconds = re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", str(reply.get("expires_in")))
            return Issued(token, (float(seconds[0]) if seconds else 0) or _ASSUMED_SECONDS)
        case _:
            raise SourceError(f"the reply from {address} has no access_token")


def _codes(error: StatusError) -> str:
    """Descriptions are left out: they can quote the request, and differ from one attempt to the next."""
    document = error.document if isinstance(error.document, dict) else {}
    found = (
        re.fullmatch(r"[a-z_]{1,40}", str(document.get("error", ""))),
        re.match(r"AADSTS[0-9]{1,10}", str(document.get("error_description", ""))),
    )
    return ", ".join(code[0] for code in found if code) or f"HTTP {error.status}"
