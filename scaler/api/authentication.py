"""The spec of a TriggerAuthentication or ClusterTriggerAuthentication."""

from typing import Any

from pydantic.alias_generators import to_camel

from scaler.api.model import Model

Opaque = dict[str, Any]


class KeyRef(Model):
    """Gives a parameter the value of one key."""

    parameter: str
    """The trigger's parameter."""
    name: str
    """The Secret or ConfigMap."""
    key: str
    """The key in it."""


class EnvRef(Model):
    """Gives a parameter the value of one of the workload's environment variables."""

    parameter: str
    """The trigger's parameter."""
    name: str
    """The variable."""
    container_name: str | None = None
    """The container that has it. Default: the first."""


class AuthenticationSpec(Model):
    """Where a trigger's credentials come from. A Secret wins over a ConfigMap, and that over `env`."""

    secret_target_ref: tuple[KeyRef, ...] = ()
    """Secrets in this object's namespace; for a ClusterTriggerAuthentication, in the daemon's."""
    config_map_target_ref: tuple[KeyRef, ...] = ()
    """ConfigMaps in the same namespace as the Secrets."""
    env: tuple[EnvRef, ...] = ()
    """Environment variables of the scaled workload."""

    # KEDA's other providers are stored whole, so that a trigger that needs one is refused by name.
    pod_identity: Opaque | None = None
    """Only `provider: none` is supported."""
    aws_secret_manager: Opaque | None = None
    """Not supported."""
    azure_key_vault: Opaque | None = None
    """Not supported."""
    bound_service_account_token: tuple[Opaque, ...] = ()
    """Not supported."""
    file_path: str | None = None
    """Not supported: a manifest cannot make the daemon read its own files."""
    gcp_secret_manager: Opaque | None = None
    """Not supported."""
    hashi_corp_vault: Opaque | None = None
    """Not supported."""
    oauth2: Opaque | None = None
    """Not supported."""

    def unsupported(self) -> list[str]:
        """The providers that this asks for and we lack."""
        handled = ("secret_target_ref", "config_map_target_ref", "env", "pod_identity")
        providers = [to_camel(name) for name, value in self if value and name not in handled]
        if (identity := (self.pod_identity or {}).get("provider") or "none") != "none":
            providers.append(f"podIdentity {identity}")
        return providers


class AuthenticationStatus(Model):
    """Filled in by KEDA only."""

    scaledobjects: str | None = None
    """The ScaledObjects that use this."""
    scaledjobs: str | None = None
    """The ScaledJobs that use this."""
