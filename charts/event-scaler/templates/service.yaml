apiVersion: v1
kind: Service
metadata: {{- include "event-scaler.metadata" (list .) | nindent 2 }}
spec:
  {{- /* Headless: each pod is scraped, and only the leader's answers are of use. */}}
  clusterIP: None
  selector: {{- include "event-scaler.selector" . | nindent 4 }}
  ports:
    - {name: http, port: {{ int .Values.listen.port }}, targetPort: http, protocol: TCP}
