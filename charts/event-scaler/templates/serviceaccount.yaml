{{- $azure := .Values.workloadIdentity.azure }}
{{- if and (or $azure.clientId $azure.tenantId) (not $azure.enabled) }}
{{- fail "workloadIdentity.azure has an id, which has no effect unless workloadIdentity.azure.enabled is true" }}
{{- end }}
{{- $identities := dict }}
{{- range $key, $value := dict
  "azure.workload.identity/client-id" $azure.clientId
  "azure.workload.identity/tenant-id" $azure.tenantId
  "eks.amazonaws.com/role-arn" .Values.workloadIdentity.aws.roleArn }}
{{- if $value }}{{ $_ := set $identities $key $value }}{{ end }}
{{- end }}
{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "event-scaler.serviceAccount" . | quote }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "event-scaler.labels" (list .) | nindent 4 }}
  {{- with merge $identities .Values.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- else if $identities }}
{{- fail (printf "serviceAccount.create is false, so the ids in workloadIdentity have no effect: annotate your own ServiceAccount with %s instead" (keys $identities | sortAlpha | join " and ")) }}
{{- end }}
