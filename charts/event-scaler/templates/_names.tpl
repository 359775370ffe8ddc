{{- define "event-scaler.fullname" -}}
{{- $name := ternary .Release.Name (printf "%s-event-scaler" .Release.Name) (contains "event-scaler" .Release.Name) }}
{{- .Values.fullnameOverride | default $name | replace "." "-" | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* For what lies outside the release's namespace, where releases of one name would collide. */}}
{{- define "event-scaler.uniqueName" -}}
{{- include "event-scaler.fullname" . }}{{ if ne .Release.Namespace "event-scaler" }}.{{ .Release.Namespace }}{{ end }}
{{- end }}

{{- define "event-scaler.serviceAccount" -}}
{{- if not (or .Values.serviceAccount.create .Values.serviceAccount.name) }}
{{- fail "serviceAccount.create is false, so serviceAccount.name must name an existing ServiceAccount" }}
{{- end }}
{{- .Values.serviceAccount.name | default (include "event-scaler.fullname" .) }}
{{- end }}

{{- define "event-scaler.lease" -}}
{{- .Values.leaseName | default (include "event-scaler.fullname" .) }}
{{- end }}

{{- define "event-scaler.job" -}}
{{- .Values.monitoring.job | default (include "event-scaler.uniqueName" .) }}
{{- end }}

{{/* `scaler status` finds the pods by this name, whatever the release is called. */}}
{{- define "event-scaler.selector" -}}
app.kubernetes.io/name: event-scaler
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end }}

{{/* Takes the root, then any maps of further labels. None of them can displace the selector's. */}}
{{- define "event-scaler.labels" -}}
{{- $root := first . }}
{{- $labels := include "event-scaler.selector" $root | fromYaml }}
{{- $usual := dict
  "app.kubernetes.io/version" $root.Chart.AppVersion
  "app.kubernetes.io/managed-by" $root.Release.Service
  "helm.sh/chart" (printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_" | trunc 63) }}
{{- range concat (rest .) (list $root.Values.commonLabels $usual) }}
{{- $labels = merge $labels (default dict .) }}
{{- end }}
{{- toYaml $labels }}
{{- end }}

{{/* For an object with the release's name, in its namespace. Takes what "event-scaler.labels" takes. */}}
{{- define "event-scaler.metadata" -}}
name: {{ include "event-scaler.fullname" (first .) | quote }}
namespace: {{ quote (first .).Release.Namespace }}
labels: {{- include "event-scaler.labels" . | nindent 2 }}
{{- end }}

{{- define "event-scaler.image" -}}
{{- $image := required "image.repository is required, since no image is published. Build one from the project's Dockerfile, push it, and add: --set image.repository=registry.example/event-scaler" .Values.image.repository }}
{{- with .Values.image -}}
image: {{ ternary (printf "%s:%s" $image (.tag | default $.Chart.AppVersion)) (printf "%s@%s" $image .digest) (empty .digest) | quote }}
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
{{- end }}
