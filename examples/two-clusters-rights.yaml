# For the other cluster of two-clusters.yaml, in the workload's namespace. Nothing else is installed there.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: placement
---
# Kubernetes puts a token for the account in here, which lasts until this Secret is deleted.
apiVersion: v1
kind: Secret
metadata:
  name: placement
  annotations: {kubernetes.io/service-account.name: placement}
type: kubernetes.io/service-account-token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: placement
rules:
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [deployments/scale, statefulsets/scale]
    verbs: [get, patch]
  # For stuck pods and busy ones. Only labels and annotations are patched.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, patch]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [list, watch]
  # To leave alone a workload that an HPA scales.
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: placement
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: placement}
subjects:
  - {kind: ServiceAccount, name: placement}
