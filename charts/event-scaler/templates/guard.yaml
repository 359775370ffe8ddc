{{- $guard := include "event-scaler.guard" . | fromJson }}
{{- if not $guard.off }}
{{- $name := printf "busy-pods.%s" (include "event-scaler.uniqueName" .) }}
{{- $policy := .Files.Get "generated/guard/validatingadmissionpolicy.yaml" | fromYaml }}
{{- $binding := .Files.Get "generated/guard/validatingadmissionpolicybinding.yaml" | fromYaml }}
{{- $_ := set $binding.spec "policyName" $name }}
{{- with $guard.namespaces }}
{{- $term := dict "key" "kubernetes.io/metadata.name" "operator" "In" "values" . }}
{{- $_ := set $binding.spec "matchResources" (dict "namespaceSelector" (dict "matchExpressions" (list $term))) }}
{{- end }}
{{- range list $policy $binding }}
---
{{ set . "metadata" (dict "name" $name "labels" (include "event-scaler.labels" (list $) | fromYaml)) | toYaml }}
{{- end }}
{{- end }}
