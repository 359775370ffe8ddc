{{- with .Values.rbac.viewer }}
{{- if or .create .subjects }}
{{- $rules := list
  (dict "apiGroups" (list "coordination.k8s.io") "resources" (list "leases") "verbs" (list "list"))
  (dict "apiGroups" (list "") "resources" (list "pods") "verbs" (list "list"))
  (dict "apiGroups" (list "") "resources" (list "pods/proxy") "verbs" (list "get")) }}
{{- $name := printf "%s-viewer" (include "event-scaler.fullname" $) }}
{{- include "event-scaler.role" (dict "root" $ "name" $name "namespace" $.Release.Namespace "rules" $rules "subjects" .subjects) }}
{{- end }}
{{- end }}
