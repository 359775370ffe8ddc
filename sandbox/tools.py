"""Installs the servers from conda-forge, once per user."""

import asyncio
import fcntl
import hashlib
import os
import shutil
import sys
from pathlib import Path

from sandbox import SandboxError

PACKAGES = (
    "kubernetes-server=1.34.3",
    "kubernetes-client=1.34.3",
    "etcd=3.4.16",
    "rabbitmq-server=4.2.5",
    "erlang=27",
)


def install() -> Path:
    """Returns the prefix that holds the programs, installing them if it is absent or half made."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "event-scaler"
    cache.mkdir(parents=True, exist_ok=True)
    prefix = cache / hashlib.sha256(" ".join(PACKAGES).encode()).hexdigest()[:12]
    complete = prefix / "complete"
    with (cache / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            shutil.rmtree(prefix, ignore_errors=True)
            print(f"Installing {', '.join(PACKAGES)} into {prefix}", file=sys.stderr)
            try:
                asyncio.run(_download(prefix))
            except Exception as error:  # rattler's errors share no base class
                raise SandboxError(f"cannot install the servers from conda-forge: {error}") from error
            complete.touch()
    return prefix


async def _download(prefix: Path) -> None:
    import rattler

    records = await rattler.solve(["conda-forge"], PACKAGES, virtual_packages=rattler.VirtualPackage.detect())
    megabytes = sum(record.size or 0 for record in records) / 1e6
    print(f"{len(records)} packages, {megabytes:.0f} MB", file=sys.stderr)
    await rattler.install(records, prefix, show_progress=True)


if __name__ == "__main__":
    try:
        install()
    except SandboxError as failure:
        sys.exit(str(failure))
