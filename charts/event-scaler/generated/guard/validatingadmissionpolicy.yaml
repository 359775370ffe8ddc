# Written by `make format`, from `scaler crds --guard`.
apiVersion: admissionregistration.k8s.io/v1
metadata:
  name: busy-pods.eventscaler.io
kind: ValidatingAdmissionPolicy
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups:
      - ''
      apiVersions:
      - v1
      resources:
      - pods
      operations:
      - DELETE
    objectSelector:
      matchLabels:
        eventscaler.io/busy: 'true'
  matchConditions:
  - name: controllers
    expression: request.userInfo.username in ['system:serviceaccount:kube-system:replicaset-controller', 'system:serviceaccount:kube-system:statefulset-controller',
      'system:kube-controller-manager']
  variables:
  - name: terminating
    expression: has(oldObject.metadata.deletionTimestamp)
  - name: finished
    expression: has(oldObject.status.phase) && oldObject.status.phase in ['Succeeded', 'Failed']
  - name: disrupted
    expression: has(oldObject.status.conditions) && oldObject.status.conditions.exists(c, c.type == 'DisruptionTarget'
      && c.status == 'True')
  - name: namespaceGoing
    expression: namespaceObject == null || has(namespaceObject.metadata.deletionTimestamp)
  - name: otherOwner
    expression: '!has(oldObject.metadata.ownerReferences) || !oldObject.metadata.ownerReferences.exists(o, o.kind
      in [''ReplicaSet'', ''StatefulSet''])'
  - name: collected
    expression: request.userInfo.username == 'system:kube-controller-manager' && has(request.options.propagationPolicy)
  validations:
  - expression: variables.terminating || variables.finished || variables.disrupted || variables.namespaceGoing ||
      variables.otherOwner || variables.collected
    message: the pod has the label eventscaler.io/busy, and will be deleted once its work is done
    reason: Forbidden
