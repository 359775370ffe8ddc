"""Real servers, started when a test first needs them and shared by the tests of one process."""

import os
import secrets

import pytest

from sandbox import daemon, neutral_environment, tools
from sandbox.cluster import run_cluster
from sandbox.proxy import Proxy
from sandbox.rabbitmq import run_rabbitmq
from tests.scene import Scene


@pytest.fixture(autouse=True)
def _neutral_environment(monkeypatch):
    """Servers are installed before this, since that may need the user's proxy."""
    for name in os.environ.keys() - neutral_environment().keys():
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with run_cluster(tools.install(), tmp_path_factory.mktemp("servers") / "cluster") as running:
        yield running


@pytest.fixture(scope="session")
def token(cluster):
    """The daemon's, once the CRDs and its RBAC are installed."""
    return daemon.install(cluster)


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    with run_rabbitmq(tools.install(), tmp_path_factory.mktemp("servers") / "rabbitmq") as running:
        yield running


@pytest.fixture
def vhost(broker):
    name = f"test-{secrets.token_hex(4)}"
    broker.add_vhost(name)
    yield name
    broker.manage("DELETE", "vhosts", name)


@pytest.fixture
def channel(broker, vhost):
    with broker.channel(vhost) as opened:
        yield opened


@pytest.fixture
def proxy(broker):
    """In front of the broker's AMQP port."""
    with Proxy(broker.ports["amqp"]) as running:
        yield running


@pytest.fixture
def scene(cluster, token, broker, vhost, channel, tmp_path):
    with Scene(cluster, token, broker, vhost, channel, tmp_path) as opened:
        yield opened
