"""Looks into what the chart renders."""

GUARD_API = "--api-versions=admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy"
MONITORING = {part: {"enabled": True} for part in ("serviceMonitor", "alerts", "dashboard")}


def every(documents, kind):
    return [document for document in documents if document["kind"] == kind]


def one(documents, kind):
    (document,) = every(documents, kind)
    return document


def pod(documents):
    return one(documents, "Deployment")["spec"]["template"]


def container(documents):
    (only,) = pod(documents)["spec"]["containers"]
    return only


def rights(documents, account="event-scaler"):
    """What is bound to the account, as (namespace, group, resource, name, verb). "" stands for all."""
    roles = {
        (each["kind"], each["metadata"].get("namespace", ""), each["metadata"]["name"]): each["rules"]
        for each in documents
        if "rules" in each
    }
    found = set()
    for binding in documents:
        if any(subject["name"] == account for subject in binding.get("subjects", ())):
            where, role = binding["metadata"].get("namespace", ""), binding["roleRef"]
            found |= {
                (where, group, resource, name, verb)
                for rule in roles[role["kind"], where if role["kind"] == "Role" else "", role["name"]]
                for group in rule["apiGroups"]
                for resource in rule["resources"]
                for name in rule.get("resourceNames", [""])
                for verb in rule["verbs"]
            }
    return found
