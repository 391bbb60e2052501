{{- $it := list . "router" }}
{{- $ingress := .Values.router.ingress }}
{{- if $ingress.host }}
{{- if not (or .Values.callers .Values.callersSecret) }}
{{- fail "router.ingress needs callers or callersSecret, since anyone may reach its host" }}
{{- end }}
{{- if not $ingress.tlsSecret }}
{{- fail "router.ingress needs router.ingress.tlsSecret, since each request carries a token" }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {{- include "skillet.metadata" $it | nindent 2 }}
  annotations: {{ toJson $ingress.annotations }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls: [{hosts: [{{ quote $ingress.host }}], secretName: {{ quote $ingress.tlsSecret }}}]
  rules:
    - host: {{ quote $ingress.host }}
      http:
        paths:
          {{- range list "/mcp" "/v1" }}
          - path: {{ . }}
            pathType: Prefix
            backend: {service: {name: {{ include "skillet.name" $it }}, port: {number: 7450}}}
          {{- end }}
{{- end }}
