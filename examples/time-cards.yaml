# Time cards arrive every Friday at 17:00, and their pods take 90 s to start. The policy learns both.
# To see it in the simulator:
#   python examples/time_cards.py | scaler simulate examples/time-cards.yaml --trace - --rate 1 --startup 90s
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: time-cards
spec:
  scaleTargetRef:
    name: time-cards
  maxReplicaCount: 50
  triggers:
    - type: kafka
      metadata:
        bootstrapServers: kafka.example:9092
        consumerGroup: payroll
        topic: time-cards
        lagThreshold: "10"
---
apiVersion: eventscaler.io/v1alpha1
kind: ScalingPolicy
metadata:
  name: time-cards
spec:
  scaledObject: time-cards
  drain:
    within: 60s
  forecast:
    mode: Apply
    timeZone: Europe/Berlin
