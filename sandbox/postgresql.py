"""A PostgreSQL server that speaks TLS, with a role for each way of logging in."""

import os
import secrets
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sandbox import LOOPBACK, SandboxError, tools
from sandbox.pki import Pki
from sandbox.process import Process, free_port, output_of

PACKAGES = ("postgresql=18.6",)
#: That of every role.
PASSWORD = secrets.token_hex(12)

_ACCESS = f"""
hostssl   all encrypted {LOOPBACK}/32 scram-sha-256
hostnossl all clear     {LOOPBACK}/32 scram-sha-256
hostssl   all certified {LOOPBACK}/32 cert
host      all encrypted,clear,certified {LOOPBACK}/32 reject
host      all entra     {LOOPBACK}/32 password
host      all all       {LOOPBACK}/32 scram-sha-256
"""
#: Ways for root to run it as another user who can still reach root's files: the programs are among them.
_DISGUISES = (
    "unshare --user --map-user=65534 --map-group=65534",
    "setpriv --reuid=65534 --regid=65534 --clear-groups --pdeathsig=keep --securebits=+no_setuid_fixup"
    " --inh-caps=+dac_override --ambient-caps=+dac_override",
)


class Postgres:
    """An administrator's view of a running server."""

    def __init__(self, folder: Path) -> None:
        self.pki, self.port = Pki(folder), free_port()
        self.programs = tools.install(PACKAGES) / "bin"

    def url(self, user: str = "admin", port: int = 0) -> str:
        return f"postgresql://{user}:{PASSWORD}@{LOOPBACK}:{port or self.port}/postgres"

    def sql(self, statements: str) -> str:
        options = "--no-psqlrc", "--quiet", "--tuples-only", "--no-align", "--set=ON_ERROR_STOP=1"
        command: list[str | Path] = [self.programs / "psql", *options, f"{self.url()}?sslmode=disable"]
        return output_of("psql", command, stdin=statements, env={}).strip()


def _unprivileged() -> list[str]:
    """What goes in front of a command, since PostgreSQL refuses to run as root."""
    if os.geteuid():
        return []
    for disguise in map(str.split, _DISGUISES):
        with suppress(SandboxError):
            output_of(disguise[0], [*disguise, "true"])
            return disguise
    raise SandboxError(
        "PostgreSQL refuses root, and neither unshare nor setpriv works here: use another user"
    )


@contextmanager
def run_postgresql(folder: Path) -> Iterator[Postgres]:
    server, data, prefix = Postgres(folder), folder / "data", _unprivileged()
    env = {"PATH": os.environ["PATH"], "TZ": "UTC"}
    (folder / "password").write_text(PASSWORD)
    options = "--username=admin", f"--pwfile={folder / 'password'}", "--no-sync", "--no-locale", "-EUTF8"
    output_of("initdb", [*prefix, server.programs / "initdb", *options, data], env=env)
    (data / "pg_hba.conf").write_text(_ACCESS)
    # It must be its user's alone.
    output_of("install", [*prefix, "install", "--mode=600", server.pki.key, data / "server.key"])
    settings = {
        "listen_addresses": LOOPBACK,
        "port": server.port,
        "unix_socket_directories": "",
        "shared_buffers": "16MB",
        "dynamic_shared_memory_type": "mmap",
        "fsync": "off",
        "log_min_messages": "fatal",
        "ssl": "on",
        "ssl_cert_file": server.pki.cert,
        "ssl_ca_file": server.pki.ca,
    }
    (data / "postgresql.conf").write_text(
        "".join(f"{name} = '{value}'\n" for name, value in settings.items())
    )
    with Process(
        [*prefix, server.programs / "postgres", "-D", data], folder / "postgres.log", env
    ) as process:
        process.wait_until(lambda: "ready" in (data / "postmaster.pid").read_text().split())
        roles = ("encrypted", "clear", "certified", "entra")
        server.sql("".join(f"CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}';" for role in roles))
        try:
            yield server
        finally:
            # Killed, it would leave its shared memory behind.
            os.kill(process.pid, signal.SIGQUIT)
            process.stop(10)
