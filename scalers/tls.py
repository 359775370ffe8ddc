"""TLS settings from a trigger, as an SSL context."""

import asyncio
import os
import ssl
import threading
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from scalers.contract import EndpointError


@dataclass(frozen=True, slots=True)
class Tls:
    """PEM text, never paths: a manifest must not be able to name the daemon's files."""

    ca: str | None = field(default=None, repr=False)
    cert: str | None = field(default=None, repr=False)
    key: str | None = field(default=None, repr=False)
    key_password: str | None = field(default=None, repr=False)
    verify: bool = True
    #: What to offer by ALPN, for a server that insists on it.
    protocol: str | None = None
    #: Whether the certificate must be for the host. If not, `ca` is trusted alone, since anyone can get a
    #: certificate for some name from the system's CAs.
    check_name: bool = True
    #: Whether `ca` is trusted alone in any case, as a kubeconfig's is.
    ca_alone: bool = False

    async def context(self) -> ssl.SSLContext:
        """Costs tens of milliseconds, so it is built off the loop and the caller keeps it."""
        return await asyncio.to_thread(_plain if self == Tls() else self._build)

    def _build(self) -> ssl.SSLContext:
        alone = self.ca and (self.ca_alone or not self.check_name)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if alone else ssl.create_default_context()
        # Python 3.13 would refuse private CAs that lack optional extensions and that KEDA accepts.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        context.check_hostname = self.verify and self.check_name
        if not self.verify:
            context.verify_mode = ssl.CERT_NONE
        if self.protocol:
            context.set_alpn_protocols([self.protocol])
        if self.ca:
            try:
                # Bundles carry comments in UTF-8, and cadata must be ASCII.
                context.load_verify_locations(cadata=self.ca.encode("ascii", "ignore").decode())
            except (ssl.SSLError, ValueError):
                raise EndpointError("ca is not a PEM certificate") from None
        if self.cert:
            self._load_identity(context)
        return context

    def _load_identity(self, context: ssl.SSLContext) -> None:
        # ssl loads keys from files only; this one exists in memory alone.
        with os.fdopen(os.memfd_create("identity"), "wb") as file:
            file.write(f"{self.cert}\n{self.key}\n".encode())
            file.flush()
            try:
                # Without a password, OpenSSL would prompt on the terminal for an encrypted key.
                context.load_cert_chain(f"/proc/self/fd/{file.fileno()}", password=self.key_password or "")
            except (ssl.SSLError, ValueError):
                raise EndpointError(
                    "cert and key are not a matching PEM pair, or keyPassword does not open the key"
                ) from None


_building = threading.Lock()


def _plain() -> ssl.SSLContext:
    """Shared, since every request to a vault or an issuer needs one. A changed SSL_CERT_FILE is noticed."""
    paths = ssl.get_default_verify_paths()
    with _building:
        return _trusting(paths, Path(paths.cafile).stat().st_mtime_ns if paths.cafile else 0)


@lru_cache(maxsize=1)
def _trusting(*_key: object) -> ssl.SSLContext:
    return Tls()._build()
