"""Runs every check that applies to an object."""

from scaler.api.authentication import AuthenticationSpec
from scaler.api.policy import ScalingPolicySpec
from scaler.inspection.authentications import check_authentication
from scaler.inspection.findings import Findings, Problem, Severity
from scaler.inspection.library import Entry, Library
from scaler.inspection.salvage import salvage
from scaler.inspection.scalables import check_scalable


class Inspector:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._authentications: dict[Entry, AuthenticationSpec | str | None] = {}

    def problems(self, entry: Entry) -> list[Problem]:
        findings = Findings()
        spec = entry.document.get("spec") or {}
        if entry.kind in ("ScaledObject", "ScaledJob"):
            check_scalable(entry, spec, self._library, self._judge, findings)
        elif entry.kind == "ScalingPolicy":
            salvage(ScalingPolicySpec, spec, ("spec",), findings)
        else:
            check_authentication(spec, findings)
        return list(dict.fromkeys(findings.problems))

    def _judge(self, entry: Entry) -> AuthenticationSpec | str | None:
        if entry not in self._authentications:
            findings = Findings()
            spec = check_authentication(entry.document.get("spec") or {}, findings)
            errors = (each.message for each in findings.problems if each.severity is Severity.ERROR)
            self._authentications[entry] = next(errors, spec)
        return self._authentications[entry]
