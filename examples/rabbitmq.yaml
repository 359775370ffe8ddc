# Scales a worker between 0 and 20 replicas on the backlog of the queue `orders`.
# It needs a Secret with the broker's address:
#   kubectl create secret generic rabbitmq --from-literal=host=amqp://USER:PASSWORD@HOST:5672/
apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders-worker
spec:
  # There is no `replicas`, so that applying this again doesn't undo the scaling.
  selector:
    matchLabels: {app: orders-worker}
  template:
    metadata:
      labels: {app: orders-worker}
    spec:
      containers:
        - name: worker
          # Yours to build: Python, aio-pika and worker.py. The sandbox runs the command without an image.
          image: registry.example/orders-worker
          command: [python, worker.py]
          env:
            - {name: QUEUE, value: orders}
            - {name: SECONDS_PER_MESSAGE, value: "0.4"}
            - name: AMQP_URL
              valueFrom:
                secretKeyRef: {name: rabbitmq, key: host}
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
  name: orders-worker
spec:
  scaleTargetRef:
    name: orders-worker
  minReplicaCount: 0
  maxReplicaCount: 20
  # Short, so that the demo ends soon. The default is 300.
  cooldownPeriod: 5
  triggers:
    - type: rabbitmq
      metadata:
        queueName: orders
        mode: QueueLength
        value: "25"
      authenticationRef:
        name: rabbitmq
