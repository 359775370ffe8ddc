"""Small manifests for tests and benchmarks."""

import re

from scaler.kube.resources import Json

#: Scales in as soon as it may, so that a count that holds is held by something else.
EAGER: Json = {
    "cooldownPeriod": 0,
    "advanced": {
        "horizontalPodAutoscalerConfig": {"behavior": {"scaleDown": {"stabilizationWindowSeconds": 0}}}
    },
}


def deployment(name: str, replicas: int = 0, *, scheduled: bool = True, **container: object) -> Json:
    """Without a `command`, its pods become ready and do nothing. Unless `scheduled`, they stay pending."""
    pod = {
        "terminationGracePeriodSeconds": 2,
        "schedulerName": "default-scheduler" if scheduled else "none",
        "containers": [{"name": "main", "image": "none", **container}],
    }
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name},
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": {"labels": {"app": name}}, "spec": pod},
        },
    }


def queue_trigger(host: str | None, queue: str, value: float = 10, **metadata: str) -> Json:
    given = {"queueName": queue, "mode": "QueueLength", "value": str(value)} | (
        {"host": host} if host else {}
    )
    return {"type": "rabbitmq", "metadata": given | metadata}


def kafka_trigger(servers: str, topic: str, group: str, **metadata: str) -> Json:
    given = {"bootstrapServers": servers, "topic": topic, "consumerGroup": group}
    return {"type": "kafka", "metadata": given | metadata}


def scaled_object(name: str, *triggers: Json, **spec: object) -> Json:
    return {
        "apiVersion": "keda.sh/v1alpha1",
        "kind": "ScaledObject",
        "metadata": {"name": name},
        "spec": {"scaleTargetRef": {"name": name}, "triggers": list(triggers), **spec},
    }


def scaled_job(name: str, job: Json, *triggers: Json, **spec: object) -> Json:
    return {
        "apiVersion": "keda.sh/v1alpha1",
        "kind": "ScaledJob",
        "metadata": {"name": name},
        "spec": {"jobTargetRef": job, "triggers": list(triggers), **spec},
    }


def job(script: str | None = None, pod: Json | None = None, **spec: object) -> Json:
    """A Job's spec, with one try at a shell script. Without a script, its pod runs until it is deleted."""
    container = {"name": "main", "image": "none", **({"command": ["sh", "-c", script]} if script else {})}
    own = {"restartPolicy": "Never", "terminationGracePeriodSeconds": 2, "containers": [container]}
    return {"backoffLimit": 0, "template": {"spec": own | (pod or {})}, **spec}


def policy(name: str, **protection: object) -> Json:
    return {
        "apiVersion": "eventscaler.io/v1alpha1",
        "kind": "ScalingPolicy",
        "metadata": {"name": name},
        "spec": {"scaledObject": name, "protection": protection},
    }


def sizing_policy(name: str, **spec: object) -> Json:
    return policy(name) | {"spec": {"scaledObject": name, **spec}}


def owned_pod(name: str, labels: Json, kind: str = "ReplicaSet") -> Json:
    """A pod that never runs. Its owner's group doesn't exist, so the garbage collector can't judge it."""
    owner = {"apiVersion": "sandbox.invalid/v1", "kind": kind, "name": name, "uid": name}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": labels, "ownerReferences": [owner]},
        "spec": deployment(name, scheduled=False)["spec"]["template"]["spec"],
    }


def keda_autoscaler(owner: Json, replicas: int) -> Json:
    """As KEDA makes one for this stored ScaledObject, but pinned to one count."""
    metadata, target = owner["metadata"], owner["spec"]["scaleTargetRef"]
    reference = {key: owner[key] for key in ("apiVersion", "kind")} | {
        key: metadata[key] for key in ("name", "uid")
    }
    return {
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {
            "name": f"keda-hpa-{metadata['name']}",
            "labels": {"app.kubernetes.io/managed-by": "keda-operator"} | metadata.get("labels", {}),
            "ownerReferences": [reference | {"controller": True}],
        },
        "spec": {
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": target["name"]},
            "minReplicas": replicas,
            "maxReplicas": replicas,
        },
    }


def collection(manifest: Json, namespace: str | None) -> str:
    """The path to which the manifest is posted."""
    version, plural = manifest["apiVersion"], re.sub("ys$", "ies", f"{manifest['kind'].lower()}s")
    within = f"/namespaces/{namespace}" if namespace else ""
    return f"/{'apis' if '/' in version else 'api'}/{version}{within}/{plural}"
