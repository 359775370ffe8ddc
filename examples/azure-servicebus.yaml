# Scales a worker between 0 and 20 replicas on the active messages of the Service Bus queue `invoices`.
# It needs a Secret with the connection string of a policy that has the Manage right:
#   kubectl create secret generic servicebus \
#     --from-literal=connection='Endpoint=sb://NAME.servicebus.windows.net/;SharedAccessKeyName=...;SharedAccessKey=...'
apiVersion: apps/v1
kind: Deployment
metadata:
  name: invoices-worker
spec:
  # There is no `replicas`, so that applying this again doesn't undo the scaling.
  selector:
    matchLabels: {app: invoices-worker}
  template:
    metadata:
      labels: {app: invoices-worker}
    spec:
      containers:
        - name: worker
          # Yours to build. Give it a key of its own, with the Listen right alone.
          image: registry.example/invoices-worker
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: servicebus
spec:
  secretTargetRef:
    - {parameter: connection, name: servicebus, key: connection}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: invoices-worker
spec:
  scaleTargetRef:
    name: invoices-worker
  minReplicaCount: 0
  maxReplicaCount: 20
  # The default is 30. A namespace's budget holds whatever this says.
  pollingInterval: 5
  triggers:
    - type: azure-servicebus
      metadata:
        queueName: invoices
        messageCount: "25"
      authenticationRef:
        name: servicebus
