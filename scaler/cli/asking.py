"""How `status` and `explain` reach the daemons."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from scaler.cli.options import chosen_namespace, namespace_name, on_cluster
from scaler.cli.terminal import fail

if TYPE_CHECKING:
    from scaler.kube.client import Client
    from scaler.remote.answers import Answers

T = TypeVar("T")

Ask = Callable[[], Awaitable["Answers"]]
#: Is given the way to ask, and the namespace that is asked about, which is empty for all.
Work = Callable[[Ask, str], Awaitable[T]]

DaemonUrl = Annotated[
    str | None,
    typer.Option(
        "--daemon",
        envvar="SCALER_DAEMON",
        metavar="URL",
        help="Ask this address, not the API server. Without -n or --context, all namespaces are shown.",
    ),
]
DaemonNamespace = Annotated[
    str | None,
    typer.Option(
        "--daemon-namespace",
        envvar="SCALER_DAEMON_NAMESPACE",
        metavar="NAME",
        callback=namespace_name,
        help="Where the daemon runs. Default: it is looked for in every namespace.",
    ),
]


@dataclass(frozen=True, slots=True)
class Route:
    kubeconfig: str | None
    context: str | None
    namespace: str | None
    all_namespaces: bool
    daemon: str | None
    daemon_namespace: str | None

    def follow(self, work: Work[T], name: str = "") -> T:
        """`name` narrows the answers to the objects that have it."""
        from scaler.remote.answers import RemoteError

        async def in_cluster(client: "Client") -> T:
            from scaler.remote.proxied import Proxied

            namespace = chosen_namespace(client, self.namespace, self.all_namespaces)
            if self.daemon:
                return await work(self._direct(self.daemon, namespace, name), namespace)
            return await work(Proxied(client, self.daemon_namespace or "", namespace, name).ask, namespace)

        async def alone(address: str) -> T:
            namespace = "" if self.all_namespaces else self.namespace or ""
            return await work(self._direct(address, namespace, name), namespace)

        try:
            if self.daemon and not self.context:
                import asyncio

                return asyncio.run(alone(self.daemon))
            return on_cluster(self.kubeconfig, self.context, in_cluster)
        except RemoteError as error:
            fail(str(error))

    @staticmethod
    def _direct(address: str, namespace: str, name: str) -> Ask:
        from scaler.remote.direct import Direct

        try:
            return Direct(address, namespace, name).ask
        except ValueError as error:
            raise typer.BadParameter(str(error), param_hint="--daemon") from None
