"""A real Prometheus, and promtool."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import requests

from sandbox import LOOPBACK, SandboxError, tools
from sandbox.cluster import Json
from sandbox.process import Process, free_port, output_of

PACKAGES = ("prometheus=2.34.0",)


class Prometheus:
    def __init__(self) -> None:
        self.address = f"{LOOPBACK}:{free_port()}"
        self.http = requests.Session()
        self.http.trust_env = False

    def query(self, expression: str) -> list[Json]:
        url = f"http://{self.address}/api/v1/query"
        reply = self.http.get(url, params={"query": expression}, timeout=30).json()
        if reply["status"] != "success":
            raise SandboxError(f"{expression}: {reply['error']}")
        return list(reply["data"]["result"])


@contextmanager
def run_prometheus(prefix: Path, folder: Path, scrape: Json) -> Iterator[Prometheus]:
    folder.mkdir()
    server, configuration = Prometheus(), folder / "prometheus.json"
    configuration.write_text(json.dumps({"global": {"scrape_interval": "2s"}, "scrape_configs": [scrape]}))
    flags = (f"--config.file={configuration}", f"--web.listen-address={server.address}")
    with Process([prefix / "bin" / "prometheus", *flags], folder / "prometheus.log") as process:
        process.wait_until(lambda: server.http.get(f"http://{server.address}/-/ready", timeout=5).ok)
        yield server


def install_promtool() -> Path:
    """The one on the path, or else the distribution's: conda-forge's Prometheus comes without it."""
    if found := shutil.which("promtool"):
        return Path(found)
    if not shutil.which("apt-get"):
        raise SandboxError("there is no promtool on the path, and no apt-get to fetch one with")
    return tools.cached(["promtool"], _unpack_promtool) / "promtool"


def _unpack_promtool(folder: Path) -> None:
    """With package lists of its own, apt needs no root and changes nothing outside the folder."""
    work = folder / "apt"
    (work / "partial").mkdir(parents=True)
    private = ("-o", f"Dir::State::Lists={work}", "-o", f"Dir::Cache={work}")

    def run(*command: str | Path) -> str:
        return output_of(str(command[0]), command, cwd=work)

    run("apt-get", *private, "update")
    # Newer distributions have it in a package of its own.
    apart = "promtool" in run("apt-cache", *private, "pkgnames", "promtool").split()
    run("apt-get", *private, "download", "promtool" if apart else "prometheus")
    run("dpkg-deb", "--extract", next(work.glob("*.deb")), work / "unpacked")
    (work / "unpacked" / "usr" / "bin" / "promtool").rename(folder / "promtool")
    shutil.rmtree(work)
