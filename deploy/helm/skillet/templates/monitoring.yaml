{{- if .Values.telemetry.prometheusOperator }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "skillet.name" (list . "metrics") }}
  labels: {{ toJson .Values.telemetry.labels }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: skillet, app.kubernetes.io/instance: {{ quote .Release.Name }}}
  podMetricsEndpoints: [{port: metrics}]
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "skillet.name" (list . "alerts") }}
  labels: {{ toJson .Values.telemetry.labels }}
spec: {{- .Files.Get "alerts.yaml" | nindent 2 }}
{{- end }}
