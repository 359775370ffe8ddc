"""Small manifests for tests and benchmarks."""

from sandbox.cluster import Json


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


def collection(manifest: Json, namespace: str) -> str:
    """The path to which the manifest is posted."""
    version = manifest["apiVersion"]
    return (
        f"/{'apis' if '/' in version else 'api'}/{version}/namespaces/{namespace}/{manifest['kind'].lower()}s"
    )
