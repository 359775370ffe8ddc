# Scales the worker of rabbitmq.yaml, in place of the ScaledObject there. In office hours it keeps 2 replicas
# warm and gives each 10 messages. At night it sleeps until 100 have piled up, and gives each 50.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: orders-worker
spec:
  scaleTargetRef:
    name: orders-worker
  maxReplicaCount: 20
  advanced:
    scalingModifiers:
      # With a target of 1, the result is a count of replicas.
      formula: "office > 0 ? max(office, orders / 10) : orders >= 100 ? orders / 50 : 0"
      target: "1"
  triggers:
    - type: cron
      name: office
      metadata:
        timezone: Europe/Oslo
        start: 0 7 * * 1-5
        end: 0 18 * * 1-5
        desiredReplicas: "2"
    - type: rabbitmq
      name: orders
      metadata:
        queueName: orders
        mode: QueueLength
        value: "10"
      authenticationRef:
        name: rabbitmq
