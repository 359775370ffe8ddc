"""Checks a ScalingPolicy, and what it asks of its ScaledObject's triggers."""

from collections.abc import Callable

from scaler.api.policy import ScalingPolicySpec
from scaler.inspection.findings import Findings
from scaler.inspection.library import Entry, Library
from scaler.inspection.salvage import salvage

#: For each trigger of a ScaledObject that is sure to have no count of arrivals, why.
Uncounted = Callable[[Entry], list[str]]


def check_policy(
    entry: Entry, spec: object, library: Library, uncounted: Uncounted, findings: Findings
) -> None:
    policy = salvage(ScalingPolicySpec, spec, ("spec",), findings)
    if not policy or not (policy.drain or policy.forecast):
        return
    if target := library.find("ScaledObject", policy.scaled_object, entry):
        field = "drain" if policy.drain else "forecast"
        for reason in uncounted(target):
            findings.warn(
                ("spec", field), f"{field} needs a counter of arrivals, and {target} lacks one in {reason}"
            )
