import pytest

from sandbox import tools
from sandbox.helm import Helm


@pytest.fixture(scope="session")
def helm_prefix():
    return tools.install(tools.HELM)


@pytest.fixture(scope="session")
def helm(helm_prefix):
    """Without a cluster."""
    return Helm(helm_prefix)
