{{/*
The wanted CRDs as JSON: `ours` has the names of those to install, and `theirs` the names of those that KEDA,
another release or `scaler crds` has installed. Helm would refuse the whole release over one of the latter.
*/}}
{{- define "event-scaler.crds" -}}
{{- $ours := list }}
{{- $theirs := list }}
{{- range $file, $_ := .Files.Glob "generated/crds/*.yaml" }}
{{- $name := base $file | trimSuffix ".yaml" }}
{{- if ternary $.Values.crds.keda $.Values.crds.scalingPolicy (hasSuffix ".keda.sh" $name) }}
{{- $found := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $name }}
{{- $marks := dig "metadata" "annotations" dict $found }}
{{- $owned := and (eq (get $marks "meta.helm.sh/release-name") $.Release.Name) (eq (get $marks "meta.helm.sh/release-namespace") $.Release.Namespace) }}
{{- if or (not $found) $owned $.Values.crds.takeOver }}
{{- $ours = append $ours $name }}
{{- else }}
{{- $theirs = append $theirs $name }}
{{- end }}
{{- end }}
{{- end }}
{{- dict "ours" $ours "theirs" $theirs | toJson }}
{{- end }}
