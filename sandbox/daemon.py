"""The daemon as a process of its own, with a ServiceAccount's token and the documented rights."""

import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import requests
import yaml

from sandbox import CHECKOUT, LOOPBACK, manifests, neutral_environment
from sandbox.cluster import DAEMON_NAMESPACE, DAEMON_USER, Cluster
from sandbox.process import Process, free_port, wait_for
from scaler.api.marks import BUSY

SCALER = (sys.executable, "-m", "scaler")


def install(cluster: Cluster, crds: str | None = None) -> str:
    """Applies the CRDs and the RBAC, and returns the daemon's token."""
    cluster.install_crds(crds or subprocess.check_output([*SCALER, "crds"], text=True))
    cluster.kubectl("apply", "-f", str(CHECKOUT / "docs" / "rbac.yaml"))
    token = cluster.kubectl("create", "token", "event-scaler", "-n", DAEMON_NAMESPACE, "--duration=720h")
    # The authorizer learns of a new binding through a cache.
    wait_for(lambda: _may_list_scaled_objects(cluster), "the daemon's rights to take effect")
    return token.strip()


def install_guard(cluster: Cluster, namespace: str = "default") -> None:
    """For one namespace, and in force on return."""
    *_, policy, binding = yaml.safe_load_all(subprocess.check_output([*SCALER, "crds", "--guard"], text=True))
    binding["metadata"]["name"] = namespace
    scope = {"matchLabels": {"kubernetes.io/metadata.name": namespace}}
    binding["spec"]["matchResources"] = {"namespaceSelector": scope}
    cluster.kubectl("apply", "--server-side", "-f", "-", stdin=yaml.safe_dump_all([policy, binding]))

    pods, trial = f"/api/v1/namespaces/{namespace}/pods", manifests.owned_pod("guard-trial", {BUSY: "true"})
    cluster.request("POST", pods, trial)
    url, as_manager = (
        f"{cluster.url}{pods}/guard-trial?dryRun=All",
        {"Authorization": f"Bearer {cluster.manager_token}"},
    )
    wait_for(
        lambda: BUSY in cluster.http.delete(url, headers=as_manager).json().get("message", ""), "the guard"
    )
    cluster.request("DELETE", f"{pods}/guard-trial")


def _may_list_scaled_objects(cluster: Cluster) -> bool:
    request = {"verb": "list", "group": "keda.sh", "resource": "scaledobjects"}
    review = {"spec": {"user": DAEMON_USER, "resourceAttributes": request}}
    answer = cluster.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)
    return bool(answer["status"]["allowed"])


def write_kubeconfig(cluster: Cluster, token: str, folder: Path, port: int = 0) -> Path:
    return cluster.write_kubeconfig(folder / "daemon.kubeconfig", {"token": token}, port, DAEMON_NAMESPACE)


def as_in_a_pod(cluster: Cluster, token: str, folder: Path) -> list[str]:
    """A command that finds a ServiceAccount's files in `folder`. Only root could use a pod's path."""
    (folder / "token").write_text(token)
    (folder / "namespace").write_text(DAEMON_NAMESPACE)
    launcher = f"""
from kubernetes_asyncio.config import incluster_config as pod
pod.SERVICE_TOKEN_FILENAME, pod.SERVICE_CERT_FILENAME = "{folder}/token", "{cluster.pki.ca}"
import scaler.__main__
"""
    return [sys.executable, "-c", launcher]


class Daemon(Process):
    def __init__(
        self,
        folder: Path,
        *arguments: str | Path,
        command: Sequence[str | Path] = SCALER,
        env: Mapping[str, str] | None = None,
    ) -> None:
        self.address = f"{LOOPBACK}:{free_port()}"
        environment = {**neutral_environment(), "HOME": str(folder), **(env or {})}
        super().__init__(
            [*command, "run", "--listen", self.address, *arguments], folder / "scaler.log", environment
        )

    def get(self, route: str) -> requests.Response:
        with requests.Session() as session:
            session.trust_env = False
            return session.get(f"http://{self.address}{route}", timeout=10)

    def wait_ready(self) -> None:
        self.wait_until(lambda: self.get("/readyz").ok)
