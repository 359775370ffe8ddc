"""What an authentication gives a trigger, without the daemon."""

from contextlib import suppress
from types import SimpleNamespace

from scaler.api.authentication import AuthenticationSpec
from scaler.credentials.grants import Grants
from scaler.credentials.identities import Identities
from scaler.credentials.provided import Pod, Provided
from scaler.credentials.scope import Scope
from scaler.kube.interest import PendingError
from scalers.identity.hosts import Hosts

CLIENT_SECRET = {"valueFrom": {"secretKeyRef": {"name": "client", "key": "secret"}}}


class Given:
    """For an object in the namespace `team`, with an authentication whose own namespace is `home`."""

    def __init__(self, spec, *, hosts="127.0.0.1", grants="", env=None, documents=None, account=None):
        identities = Identities(Hosts.parse(hosts.split()), Grants.parse(grants.split()), env or {})
        sources = SimpleNamespace(client=None, identities=identities, vault_interval=30)
        documents = {"home/client": {"secret": "hush\n"}} | (documents or {})
        scope = Scope(
            sources, "team", "home", lambda to: documents.get(f"{to.namespace}/{to.name}"), self._lease
        )
        containers = b'[{"name": "main", "env": [{"name": "NAME", "value": "from env"}]}]'
        self.provided = Provided(
            AuthenticationSpec.parse(spec), Pod("team", containers, None, account), scope
        )
        self.grant = self.issued = None

    def wanted(self, name="password"):
        """The grant that the parameter needs, without fetching it."""
        self.issued = None
        with suppress(PendingError):
            self.provided.parameter(name)
        return self.grant

    async def read(self, name="password"):
        self.issued = await self.wanted(name).fetch()
        return self.provided.parameter(name)

    def _lease(self, grant):
        self.grant = grant
        if self.issued is None:
            raise PendingError
        return self.issued.value
