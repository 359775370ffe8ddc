# Scales a worker on its group's lag in the topic `orders`, from 0 to one replica per partition.
# It needs a ConfigMap with the brokers' addresses:
#   kubectl create configmap kafka --from-literal=servers=HOST:9092
apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders-worker
spec:
  selector:
    matchLabels: {app: orders-worker}
  template:
    metadata:
      labels: {app: orders-worker}
    spec:
      containers:
        - name: worker
          # Yours to build: Python, aiokafka and kafka_worker.py. The sandbox runs the command without an image.
          image: registry.example/orders-worker
          command: [python, kafka_worker.py]
          env:
            - {name: TOPIC, value: orders}
            - {name: GROUP, value: orders-worker}
            - {name: SECONDS_PER_MESSAGE, value: "0.1"}
            - name: KAFKA_SERVERS
              valueFrom:
                configMapKeyRef: {name: kafka, key: servers}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: orders-worker
spec:
  scaleTargetRef:
    name: orders-worker
  maxReplicaCount: 20
  # Short, so that the demo ends soon. The default is 300.
  cooldownPeriod: 5
  triggers:
    - type: kafka
      metadata:
        bootstrapServersFromEnv: KAFKA_SERVERS
        topic: orders
        consumerGroup: orders-worker
        lagThreshold: "25"
        # The same as the consumer's own auto.offset.reset.
        offsetResetPolicy: earliest
