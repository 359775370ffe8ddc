{{/*
As JSON, either why the guard is `off`, or its `namespaces`, where none means all. A stale busy label would keep
its pod for ever, so the guard reaches only where this release removes such labels.
*/}}
{{- define "event-scaler.guard" -}}
{{- $namespaces := .Values.namespaces }}
{{- with .Values.releasedByKeda }}
{{- $namespaces = list }}
{{- range . }}
{{- if or (not $.Values.namespaces) (has . $.Values.namespaces) }}{{ $namespaces = append $namespaces . }}{{ end }}
{{- end }}
{{- end }}
{{- $off := "" }}
{{- if not .Values.guard.enabled }}{{ $off = "guard.enabled is false" }}
{{- else if .Values.dryRun }}{{ $off = "this is a dry run" }}
{{- else if not (int .Values.replicaCount) }}{{ $off = "replicaCount is 0" }}
{{- else if .Values.kubeconfig }}{{ $off = "the daemon works on the cluster in its kubeconfig" }}
{{- else if and .Values.releasedByKeda (not $namespaces) }}{{ $off = "releasedByKeda has none of the watched namespaces" }}
{{- else if not (.Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy") }}
{{- $off = "the cluster has no ValidatingAdmissionPolicy, which came with Kubernetes 1.30" }}
{{- end }}
{{- dict "off" $off "namespaces" $namespaces | toJson }}
{{- end }}
