# Runs up to 40 workers on spot nodes, and the rest on on-demand nodes. So do those that find no spot node.
# The node label is Karpenter's: change it to your cluster's. It needs a Secret with the broker's address:
#   kubectl create secret generic rabbitmq --from-literal=host=amqp://USER:PASSWORD@HOST:5672/
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker-spot
spec:
  # There is no `replicas`, so that applying this again doesn't undo the scaling.
  selector:
    matchLabels: {app: worker, pool: spot}
  template:
    metadata:
      labels: {app: worker, pool: spot}
    spec:
      nodeSelector: {karpenter.sh/capacity-type: spot}
      containers:
        - name: worker
          image: registry.example/orders-worker
          env:
            - {name: QUEUE, value: orders}
            - name: AMQP_URL
              valueFrom:
                secretKeyRef: {name: rabbitmq, key: host}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker-on-demand
spec:
  selector:
    matchLabels: {app: worker, pool: on-demand}
  template:
    metadata:
      labels: {app: worker, pool: on-demand}
    spec:
      nodeSelector: {karpenter.sh/capacity-type: on-demand}
      containers:
        - name: worker
          image: registry.example/orders-worker
          env:
            - {name: QUEUE, value: orders}
            - name: AMQP_URL
              valueFrom:
                secretKeyRef: {name: rabbitmq, key: host}
---
apiVersion: eventscaler.io/v1alpha1
kind: Placement
metadata:
  name: worker
spec:
  mode: Overflow
  # Longer than a new spot node takes to join.
  failoverAfter: 2m
  targets:
    - {name: spot, scaleTargetRef: {name: worker-spot}, max: 40}
    - {name: on-demand, scaleTargetRef: {name: worker-on-demand}}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: worker
spec:
  scaleTargetRef: {apiVersion: eventscaler.io/v1alpha1, kind: Placement, name: worker}
  maxReplicaCount: 60
  triggers:
    - type: rabbitmq
      metadata:
        # From the first target's template.
        hostFromEnv: AMQP_URL
        queueName: orders
        mode: QueueLength
        value: "10"
