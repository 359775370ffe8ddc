{{- with .Values.monitoring.alerts }}
{{- if .enabled }}
{{- $options := . }}
{{- $rules := list }}
{{- $unknown := .disabled }}
{{- range $.Files.Get "files/alerts.yaml" | replace "$job" (include "event-scaler.job" $) | fromYamlArray }}
{{- $unknown = without $unknown .alert }}
{{- /* A dry run has no leader, and the objects are another autoscaler's concern. */}}
{{- if and (not (has .alert $options.disabled)) (or (not $.Values.dryRun) (eq .alert "EventScalerDown")) }}
{{- $rules = append $rules (set . "labels" (merge dict $options.alertLabels .labels)) }}
{{- end }}
{{- end }}
{{- with $unknown }}
{{- fail (printf "monitoring.alerts.disabled has %s, which is not among the alerts in files/alerts.yaml" (first .)) }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "event-scaler.metadata" (list $ .labels) | nindent 2 }}
spec:
  groups:
    - name: event-scaler
      rules: {{- toYaml $rules | nindent 8 }}
{{- end }}
{{- end }}
