# Sizes a worker by what arrives in the queue `timecards`, and starts pods ahead of its weekly bursts.
# RabbitMQ counts arrivals only in its management API, so the Secret has both addresses:
#   kubectl create secret generic timecards --from-literal=amqp=amqp://USER:PASSWORD@HOST:5672/ \
#     --from-literal=http=http://USER:PASSWORD@HOST:15672/
apiVersion: apps/v1
kind: Deployment
metadata:
  name: timecards
spec:
  selector:
    matchLabels: {app: timecards}
  template:
    metadata:
      labels: {app: timecards}
    spec:
      containers:
        - name: worker
          # Yours to build: Python, aio-pika and worker.py. The sandbox runs the command without an image.
          image: registry.example/timecards
          command: [python, worker.py]
          env:
            - {name: QUEUE, value: timecards}
            - {name: SECONDS_PER_MESSAGE, value: "0.4"}
            - name: AMQP_URL
              valueFrom:
                secretKeyRef: {name: timecards, key: amqp}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: timecards
spec:
  secretTargetRef:
    - {parameter: host, name: timecards, key: http}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: timecards
spec:
  scaleTargetRef:
    name: timecards
  maxReplicaCount: 50
  pollingInterval: 5
  triggers:
    - type: rabbitmq
      metadata:
        queueName: timecards
        mode: QueueLength
        # Followed until a pod's rate is known.
        value: "50"
      authenticationRef:
        name: timecards
---
apiVersion: eventscaler.io/v1alpha1
kind: ScalingPolicy
metadata:
  name: timecards
spec:
  scaledObject: timecards
  drain:
    within: 60s
  forecast:
    # With Observe it only learns, and `scaler explain timecards` shows how well.
    mode: Apply
    timeZone: Europe/Berlin
