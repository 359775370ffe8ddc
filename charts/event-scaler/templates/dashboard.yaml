{{- with .Values.monitoring.dashboard }}
{{- if .enabled }}
{{- $name := include "event-scaler.uniqueName" $ }}
{{- $dashboard := $.Files.Get "files/dashboard.json" | fromJson }}
{{- /* Grafana refuses two dashboards of one uid or title. */}}
{{- $_ := set $dashboard "uid" (sha256sum $name | trunc 16) }}
{{- $_ := set $dashboard "title" $name }}
{{- range $dashboard.templating.list }}
{{- if eq .name "job" }}
{{- $_ := set . "current" (dict "text" (include "event-scaler.job" $) "value" (include "event-scaler.job" $)) }}
{{- end }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "event-scaler.fullname" $ }}-dashboard
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "event-scaler.labels" (list $ .labels) | nindent 4 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  {{ $name }}.json: {{ toJson $dashboard | quote }}
{{- end }}
{{- end }}
