{{- define "event-scaler.caConfigMap" -}}
{{- include "event-scaler.fullname" . }}-cas
{{- end }}

{{/* The source of the volume with the extra CAs, or nothing. */}}
{{- define "event-scaler.caVolume" -}}
{{- with .Values.extraCAs }}
{{- $items := list (dict "key" .key "path" "ca.crt") }}
{{- if gt (list .pem .configMap .secret | compact | len) 1 }}
{{- fail "extraCAs takes only one of pem, configMap and secret: put all the CAs in one bundle" }}
{{- else if .secret -}}
secret: {{ dict "secretName" .secret "items" $items | toJson }}
{{- else if or .pem .configMap -}}
configMap: {{ dict "name" (.configMap | default (include "event-scaler.caConfigMap" $)) "items" $items | toJson }}
{{- end }}
{{- end }}
{{- end }}
