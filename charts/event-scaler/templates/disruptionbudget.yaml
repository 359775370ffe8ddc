{{- if and .Values.podDisruptionBudget.enabled (gt (int .Values.replicaCount) 1) (not .Values.dryRun) }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "event-scaler.metadata" (list .) | nindent 2 }}
spec:
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable }}
  {{- if semverCompare ">=1.27.0-0" .Capabilities.KubeVersion.Version }}
  {{- /* Pods that can't start must not hold up a node's drain. */}}
  unhealthyPodEvictionPolicy: AlwaysAllow
  {{- end }}
  selector:
    matchLabels: {{- include "event-scaler.selector" . | nindent 6 }}
{{- end }}
