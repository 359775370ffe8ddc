"""Microsoft Entra ID: workload identity, and the clouds' endpoints."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

from yarl import URL

from scalers.contract import Identity, SourceError
from scalers.identity.hosts import Hosts
from scalers.identity.oauth import request_token
from scalers.identity.renewal import Grant, Issued
from scalers.tls import Tls


@dataclass(frozen=True, slots=True)
class Cloud:
    authority: str
    service_bus_suffix: str
    key_vault_resource: str


#: By KEDA's names, in lower case.
CLOUDS = {
    "azurepubliccloud": Cloud(
        "https://login.microsoftonline.com", "servicebus.windows.net", "https://vault.azure.net"
    ),
    "azureusgovernmentcloud": Cloud(
        "https://login.microsoftonline.us", "servicebus.usgovcloudapi.net", "https://vault.usgovcloudapi.net"
    ),
    "azurechinacloud": Cloud(
        "https://login.chinacloudapi.cn", "servicebus.chinacloudapi.cn", "https://vault.azure.cn"
    ),
    "azuregermancloud": Cloud(
        "https://login.microsoftonline.de", "servicebus.cloudapi.de", "https://vault.microsoftazure.de"
    ),
}


def token_url(authority: URL, tenant_id: str) -> URL:
    return authority / tenant_id / "oauth2" / "v2.0" / "token"


@dataclass(frozen=True, slots=True)
class AzureIdentity(Identity):
    """An Entra application or managed identity that trusts the daemon's ServiceAccount."""

    provider = "podIdentity azure-workload"

    token_url: URL
    client_id: str
    #: The daemon's projected token. Its path comes from the daemon's environment, never from a manifest.
    token_file: Path
    hosts: Hosts

    def grant(self, scope: str, recipient: URL) -> Grant[str]:
        """For tokens that will be sent to `recipient`. Raises a ParameterError if they may not be."""
        self.hosts.check(recipient.host or "", tls=recipient.scheme == "https")
        return _Federated(self, scope)


@dataclass(frozen=True, slots=True)
class _Federated:
    identity: AzureIdentity
    scope: str

    async def fetch(self) -> Issued[str]:
        try:
            # The kubelet replaces the file before its token expires.
            assertion = await asyncio.to_thread(self.identity.token_file.read_text)
        except OSError as error:
            raise SourceError(f"cannot read AZURE_FEDERATED_TOKEN_FILE: {error.strerror}") from None
        form = {
            "client_id": self.identity.client_id,
            "scope": self.scope,
            "client_assertion_type": "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
            "client_assertion": assertion.strip(),
        }
        return await request_token(self.identity.token_url, form, Tls())
