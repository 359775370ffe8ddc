"""Checks a TriggerAuthentication or ClusterTriggerAuthentication by itself."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from scaler.api.authentication import AuthenticationSpec, EnvRef, KeyRef
from scaler.api.providers import BoundToken, KeyVaultSecret, VaultSecret
from scaler.inspection import keda
from scaler.inspection.findings import Findings, Path, dotted
from scaler.inspection.offline import UnknownError, provided
from scaler.inspection.salvage import salvage
from scalers.contract import ScalerError
from scalers.identity.aws import AwsIdentity
from scalers.identity.azure import AzureIdentity
from scalers.identity.oauth import ClientCredentials


def check_authentication(document: object, findings: Findings) -> AuthenticationSpec | None:
    spec = salvage(AuthenticationSpec, document, ("spec",), findings)
    if spec is None:
        return None
    for provider in spec.unsupported():
        words = provider.removeprefix("a ").split()
        path = ("spec", *(word for word in words if word[1:] != word[1:].lower()))
        path += ("provider",) if "podIdentity" in words else ()
        findings.settle(path, f"{provider} is not supported: {keda.provider_remedy(provider)}")
    _overridden(spec, findings)
    if not spec.unsupported():
        _rehearse(spec, findings)
    return spec


def parameters(spec: AuthenticationSpec) -> Iterator[tuple[Path, str]]:
    """Each parameter that it gives, and where. Of two with one name, the later wins."""
    lists: dict[Path, Sequence[KeyRef | EnvRef | BoundToken | KeyVaultSecret | VaultSecret]] = {
        ("env",): spec.env,
        ("configMapTargetRef",): spec.config_map_target_ref,
        ("secretTargetRef",): spec.secret_target_ref,
        ("hashiCorpVault", "secrets"): spec.hashi_corp_vault.secrets if spec.hashi_corp_vault else (),
        ("azureKeyVault", "secrets"): spec.azure_key_vault.secrets if spec.azure_key_vault else (),
        ("boundServiceAccountToken",): spec.bound_service_account_token,
    }
    for path, entries in lists.items():
        yield from ((("spec", *path, index), entry.parameter) for index, entry in enumerate(entries))


def _overridden(spec: AuthenticationSpec, findings: Findings) -> None:
    winners = {name: path for path, name in parameters(spec)}
    for path, name in parameters(spec):
        if path != winners[name]:
            winner = dotted(winners[name])
            findings.warn(path, f'parameter "{name[:64]}" is taken from {winner} instead: remove one of them')


def _rehearse(spec: AuthenticationSpec, findings: Findings) -> None:
    """Goes as far toward each value as can be gone offline."""
    offer = provided(spec)
    faults: dict[str, Path] = {}
    for path, name in {name: (path, name) for path, name in parameters(spec)}.values():
        try:
            with suppress(UnknownError):
                offer.parameter(name)
        except ScalerError as error:
            faults.setdefault(str(error), path)
    for kind in (AwsIdentity, AzureIdentity, ClientCredentials):
        try:
            with suppress(UnknownError):
                offer.identity(kind)
        except ScalerError as error:
            faults.setdefault(str(error), ("spec", kind.provider.split()[0]))
    for fault, path in faults.items():
        # What a placeholder or a faulty field leads to has been told already.
        if not any(settled[:2] == path[:2] for settled in findings.settled):
            named = ("spec", *fault.split()[0].split("."))
            findings.error(named if named[1] == path[1] and "secrets" not in named else path, fault)
