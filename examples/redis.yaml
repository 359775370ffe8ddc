# Scales a worker on the length of the list `thumbnails`, from 0 to 10 replicas.
# It needs a Secret with the server's address and password:
#   kubectl create secret generic redis --from-literal=address=HOST:6379 --from-literal=password=PASSWORD
apiVersion: apps/v1
kind: Deployment
metadata:
  name: thumbnails-worker
spec:
  selector:
    matchLabels: {app: thumbnails-worker}
  template:
    metadata:
      labels: {app: thumbnails-worker}
    spec:
      containers:
        - name: worker
          # Yours to build: anything that pops from the list.
          image: registry.example/thumbnails-worker
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: redis
spec:
  secretTargetRef:
    - {parameter: address, name: redis, key: address}
    - {parameter: password, name: redis, key: password}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: thumbnails-worker
spec:
  scaleTargetRef:
    name: thumbnails-worker
  maxReplicaCount: 10
  triggers:
    - type: redis
      metadata:
        listName: thumbnails
        listLength: "20"
      authenticationRef:
        name: redis
