{{- define "skillet.policy" -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "skillet.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "skillet.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
{{- end }}

{{- define "skillet.peer" -}}
{podSelector: {matchLabels: {{ include "skillet.selector" . | fromYaml | toJson }}}}
{{- end }}

{{/* Takes (list URL USUAL_PORT). */}}
{{- define "skillet.port" -}}
{port: {{ regexFind ":[0-9]+(/|$)" (first . | trim) | trimAll ":/" | default (last .) }}}
{{- end }}

{{- define "skillet.dns" -}}
- ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
{{- end }}

{{- define "skillet.public" -}}
[{ipBlock: {cidr: 0.0.0.0/0, except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]}}, {ipBlock: {cidr: "2000::/3"}}]
{{- end }}

{{/*
Takes a URL. If it names a Service, a rule for the pods of its namespace. Most network plugins match
no ipBlock against pods, and a policy sees the pod's port, which the URL does not tell.
*/}}
{{- define "skillet.service" -}}
{{- $host := regexReplaceAll "^([a-z]+://)?([^/@]*@)?([^/:]*).*$" (. | trim | lower) "${3}" -}}
{{- if and (regexMatch "^[a-z][a-z0-9-]*$" $host) (ne $host "localhost") -}}
- to: [{podSelector: {}}]
{{- else if regexMatch "^([a-z0-9-]+\\.){2,}svc(\\.cluster\\.local)?\\.?$" $host -}}
- to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: {{ regexReplaceAll "^.*\\.([a-z0-9-]+)\\.svc(\\.cluster\\.local)?\\.?$" $host "${1}" | quote }}}}}]
{{- end }}
{{- end }}

{{/* A policy cannot name a host, so what lies outside the release is allowed by its port. */}}
{{- define "skillet.egress" -}}
{{ include "skillet.dns" . }}
{{- range compact (splitList "," .Values.nats.url) }}
- ports: [{{ include "skillet.port" (list . 4222) }}]
{{- else }}
- {to: [{{ include "skillet.peer" (list . "nats") }}], ports: [{port: 4222}]}
{{- end }}
{{- with .Values.telemetry.otlp }}
- ports: [{{ include "skillet.port" (list . (hasPrefix "https:" . | ternary 443 80)) }}]
{{- end }}
{{- end }}

{{- if .Values.networkPolicy.enabled }}
{{- if and (ne .Values.router.service.type "ClusterIP") (not (contains "ipBlock" (toJson .Values.networkPolicy.clients))) }}
{{- fail "The routers' Service is for clients outside the cluster, and their network policy lets only pods in. Add an ipBlock to networkPolicy.clients" }}
{{- end }}
{{- $metrics := printf "{from: %s, ports: [{port: 9464}]}" (toJson .Values.networkPolicy.scrapers) }}
{{ include "skillet.policy" (list . "router") }}
  ingress:
    - {from: {{ toJson .Values.networkPolicy.clients }}, ports: [{port: 7450}]}
    - {{ $metrics }}
  egress:
    {{- include "skillet.egress" . | nindent 4 }}
    {{- if not .Values.nats.url }}
    - {to: [{{ include "skillet.peer" (list . "nats") }}], ports: [{port: 8222}]}
    {{- else if .Values.nats.monitoringEndpoint }}
    - ports: [{{ include "skillet.port" (list .Values.nats.monitoringEndpoint 80) }}]
    {{- end }}
    {{- with .Values.qdrant.url }}
    - ports: [{{ include "skillet.port" (list . (hasPrefix "https:" . | ternary 443 80)) }}]
    {{- else }}
    - {to: [{{ include "skillet.peer" (list . "qdrant") }}], ports: [{port: 6334}]}
    {{- end }}
    # Public HTTPS is for the model's download, a webhook or an LLM.
    - {to: {{ include "skillet.public" . }}, ports: [{port: 443}]}
    {{- range .Values.router.egress }}
    - {{ toJson . }}
    {{- end }}

{{- range $name := keys .Values.pools | sortAlpha }}
{{- $pool := include "skillet.pool" (list $ $name) | fromJson }}
{{- $mcp := default dict $pool.grants.mcp }}
{{- if and $mcp (not (hasKey $mcp "origins")) }}
{{- fail (printf "The network policy of the pool %s would block its MCP servers. List their origins under grants.mcp.origins, or give [] if they need no network" $name) }}
{{- end }}
---
{{ include "skillet.policy" (list $ (print "worker-" $name)) }}
  ingress: [{{ $metrics }}]
  egress:
    {{- include "skillet.egress" $ | nindent 4 }}
    {{- range concat $pool.grants.http (default list $mcp.origins) }}
    {{- $server := splitList "=" . | last }}
    {{- with include "skillet.service" $server }}
    {{ . }}
    {{- else }}
    - {to: {{ include "skillet.public" $ }}, ports: [{{ include "skillet.port" (list $server (hasPrefix "https:" $server | ternary 443 80)) }}]}
    {{- end }}
    {{- end }}
    {{- if $pool.grants.databases }}
    # The database URLs are in Secrets, so this rule assumes the usual ports of PostgreSQL and PgBouncer.
    - ports: [{port: 5432}, {port: 6432}]
    {{- end }}
    {{- range $pool.grants.networks }}
    - to: [{ipBlock: {cidr: {{ contains "/" . | ternary . (print . (contains ":" . | ternary "/128" "/32")) | quote }}}}]
    {{- end }}
    {{- range $pool.egress }}
    - {{ toJson . }}
    {{- end }}
{{- end }}

{{- if not .Values.nats.url }}
---
{{ include "skillet.policy" (list . "nats") }}
  ingress:
    - {from: [{{ include "skillet.peer" (list . "router") }}, {{ include "skillet.peer" (list . "worker") }}], ports: [{port: 4222}]}
    - {from: [{{ include "skillet.peer" (list . "nats") }}], ports: [{port: 6222}]}
    - {from: [{{ include "skillet.peer" (list . "router") }}], ports: [{port: 8222}]}
    {{- if .Values.keda.enabled }}
    - from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: {{ quote .Values.keda.namespace }}}}}]
      ports: [{port: 8222}]
    {{- end }}
  egress:
    {{- include "skillet.dns" . | nindent 4 }}
    - {to: [{{ include "skillet.peer" (list . "nats") }}], ports: [{port: 6222}]}
{{- end }}

{{- if not .Values.qdrant.url }}
---
{{ include "skillet.policy" (list . "qdrant") }}
  ingress: [{from: [{{ include "skillet.peer" (list . "router") }}], ports: [{port: 6334}]}]
{{- end }}
{{- end }}
