"""A throwaway certificate authority."""

from pathlib import Path

import trustme

from sandbox import LOOPBACK


class Pki:
    """Writes a CA, and one server certificate for loopback, into a folder."""

    def __init__(self, folder: Path) -> None:
        self._authority = trustme.CA()
        self.ca, self.cert, self.key = folder / "ca.pem", folder / "server.pem", folder / "server.key"
        server = self._authority.issue_cert(LOOPBACK, "localhost")
        self.ca.write_bytes(self._authority.cert_pem.bytes())
        self.cert.write_bytes(server.cert_chain_pems[0].bytes())
        self.key.write_bytes(server.private_key_pem.bytes())

    def client(self, name: str) -> tuple[str, str]:
        """A certificate and its key, as PEM, with `name` as the common name."""
        leaf = self._authority.issue_cert(f"{name}.test", common_name=name)
        return leaf.cert_chain_pems[0].bytes().decode(), leaf.private_key_pem.bytes().decode()
