{{- with .Values.extraCAs.pem }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "event-scaler.caConfigMap" $ }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "event-scaler.labels" (list $) | nindent 4 }}
data:
  {{ quote $.Values.extraCAs.key }}: {{ quote . }}
{{- end }}
