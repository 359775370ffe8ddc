"""Finds the API server and our credentials: a kubeconfig, or else the pod's service account."""

import asyncio
import os
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path

import yaml
from kubernetes_asyncio.client import Configuration
from kubernetes_asyncio.config import incluster_config, load_kube_config
from kubernetes_asyncio.config.kube_config import KubeConfigMerger
from yarl import URL

from scaler.kube.errors import ConfigError, one_line
from scalers.proxies import proxy_for

#: For a credential plugin that hangs.
_TIMEOUT = 30


@dataclass(frozen=True, slots=True)
class Access:
    configuration: Configuration
    #: The pod's namespace, or that of the kubeconfig's context.
    namespace: str


async def load_access(kubeconfig: str | None, context: str | None = None) -> Access:
    """Looks where kubectl would: the given path, $KUBECONFIG, the pod, then ~/.kube/config."""
    paths = kubeconfig or os.environ.get("KUBECONFIG")
    in_cluster = not paths and not context and "KUBERNETES_SERVICE_HOST" in os.environ
    paths = paths or "~/.kube/config"
    source = "the pod's service account" if in_cluster else f"kubeconfig {paths}"
    configuration = Configuration()
    # Watches hold a connection each, so the pool has no limit; requests are limited by the client.
    configuration.connection_pool_maxsize = 0
    # Python 3.13 would refuse the CAs of clusters that are some years old.
    configuration.disable_strict_ssl_verification = True
    # The library would choose a proxy itself, without knowing the address ranges in NO_PROXY.
    configuration.trust_env = False
    try:
        async with asyncio.timeout(_TIMEOUT):
            namespace = (
                _from_pod(configuration) if in_cluster else await _from_files(paths, context, configuration)
            )
        configuration.proxy = configuration.proxy or _proxy(URL(str(configuration.host)))
    except yaml.YAMLError as error:
        # The parser's own message quotes the line, which may hold a token.
        mark = getattr(error, "problem_mark", None)
        raise ConfigError(f"{source} is not YAML" + (f" (line {mark.line + 1})" if mark else "")) from None
    except (AssertionError, AttributeError, LookupError, TypeError):
        raise ConfigError(f"cannot use {source}: it does not have the form of a kubeconfig") from None
    except Exception as error:
        raise ConfigError(f"cannot use {source}: {one_line(error) or type(error).__name__}") from None
    return Access(configuration, namespace)


def own_token_file() -> Path:
    """Where a pod has its ServiceAccount's token."""
    return Path(incluster_config.SERVICE_TOKEN_FILENAME)


def _proxy(server: URL) -> str | None:
    """Like kubectl, this reaches a cluster on loopback directly, whatever NO_PROXY says."""
    with suppress(ValueError):
        if server.host == "localhost" or ip_address(server.host or "").is_loopback:
            return None
    return proxy_for(server)


def _from_pod(configuration: Configuration) -> str:
    incluster_config.load_incluster_config(configuration)
    return own_token_file().with_name("namespace").read_text().strip()


async def _from_files(paths: str, context: str | None, configuration: Configuration) -> str:
    if not any(_exists(path) for path in paths.split(os.pathsep)):
        raise ConfigError("there is no such file; name one with --kubeconfig, or run in a pod")
    if context and context not in (names := _contexts(paths)):
        raise ConfigError(f'it has no context "{context}"; it has: {", ".join(names) or "none"}')
    try:
        loader = await load_kube_config(
            paths, context, client_configuration=configuration, persist_config=False
        )
    except FileNotFoundError as error:
        # uvloop gives no file name for a program that it can't start.
        raise ConfigError(f"{error.filename or 'its credential plugin (exec.command)'} is missing") from None
    if not str(getattr(loader, "host", "")).startswith(("https://", "http://")):
        raise ConfigError("its cluster has no server that starts with https://")
    return str((loader.current_context or {})["context"].get("namespace") or "default")


def _contexts(paths: str) -> list[str]:
    merged = KubeConfigMerger(paths).config
    return [entry["name"] for entry in (merged.value.get("contexts") if merged else None) or ()]


def _exists(path: str) -> bool:
    return bool(path) and Path(path).expanduser().exists()
