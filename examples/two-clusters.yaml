# Serves one queue from this cluster and from another, in equal parts. If that one is lost, this one runs all.
# Both have a Deployment `worker` already, and the other has two-clusters-rights.yaml.
# docs/placement.md says how to make the Secret `east`. It also needs one with the broker's address:
#   kubectl create secret generic rabbitmq --from-literal=host=amqp://USER:PASSWORD@HOST:5672/
apiVersion: eventscaler.io/v1alpha1
kind: Placement
metadata:
  name: worker
spec:
  mode: Spread
  failoverAfter: 60s
  targets:
    - name: here
      scaleTargetRef: {name: worker}
    - name: east
      scaleTargetRef: {name: worker}
      kubeconfigSecretRef: {name: east, key: kubeconfig}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: rabbitmq
spec:
  secretTargetRef:
    - {parameter: host, name: rabbitmq, key: host}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: worker
spec:
  scaleTargetRef: {apiVersion: eventscaler.io/v1alpha1, kind: Placement, name: worker}
  maxReplicaCount: 50
  triggers:
    - type: rabbitmq
      metadata:
        queueName: orders
        mode: QueueLength
        value: "10"
      authenticationRef:
        name: rabbitmq
