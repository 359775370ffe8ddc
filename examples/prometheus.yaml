# Keeps a web service near 50 requests a second for each replica.
# It needs a Secret with a login to Prometheus:
#   kubectl create secret generic prometheus --from-literal=username=USER --from-literal=password=PASSWORD
apiVersion: apps/v1
kind: Deployment
metadata:
  name: storefront
spec:
  # There is no `replicas`, so that applying this again doesn't undo the scaling.
  selector:
    matchLabels: {app: storefront}
  template:
    metadata:
      labels: {app: storefront}
    spec:
      containers:
        - name: web
          image: registry.example/storefront
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: prometheus
spec:
  secretTargetRef:
    - {parameter: username, name: prometheus, key: username}
    - {parameter: password, name: prometheus, key: password}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: storefront
spec:
  scaleTargetRef:
    name: storefront
  # The pods themselves report the metric, so at zero nothing could wake them.
  minReplicaCount: 1
  maxReplicaCount: 20
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus.monitoring.svc:9090
        query: sum(rate(http_requests_total{app="storefront"}[2m]))
        threshold: "50"
        # A metric that has gone missing holds the replicas, and doesn't pass for no traffic.
        ignoreNullValues: "false"
        authModes: basic
      authenticationRef:
        name: prometheus
