{{- $it := list . "router" }}
{{- $router := .Values.router }}
{{- $hasCallers := or .Values.callers .Values.callersSecret }}
{{- if not (or $hasCallers $router.clientCaSecret .Values.allowUnauthenticated) }}
{{- fail "Nobody is authenticated. Run `skillet token NAME --role operator --add-to callers.yaml` and add `-f callers.yaml`; or set callersSecret, or allowUnauthenticated" }}
{{- end }}
{{- if and .Values.callers .Values.callersSecret }}
{{- fail "Both callers and callersSecret are set. Keep one" }}
{{- end }}
{{- if and $router.clientCaSecret (not $router.tlsSecret) }}
{{- fail "router.clientCaSecret needs router.tlsSecret" }}
{{- end }}
{{- with .Values.callers }}
apiVersion: v1
kind: Secret
metadata: {{- include "skillet.metadata" $it | nindent 2 }}
data:
  callers.yaml: {{ dict "callers" . | toYaml | b64enc }}
---
{{- end }}
apiVersion: v1
kind: Service
metadata: {{- include "skillet.metadata" $it | nindent 2 }}
  annotations: {{ toJson $router.service.annotations }}
spec:
  type: {{ $router.service.type }}
  selector: {{- include "skillet.selector" $it | nindent 4 }}
  ports: [{name: grpc, port: 7450, targetPort: grpc}]
---
{{ include "skillet.budget" $it }}
---
# A StatefulSet only so that each router has a volume for the model.
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "skillet.metadata" $it | nindent 2 }}
spec:
  replicas: {{ $router.replicas }}
  serviceName: {{ include "skillet.name" $it }}
  podManagementPolicy: Parallel
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete}
  selector:
    matchLabels: {{- include "skillet.selector" $it | nindent 6 }}
  template:
    metadata:
      labels: {{- include "skillet.selector" $it | nindent 8 }}
    spec:
      {{- include "skillet.pod" (list . "router" $router 65532) | nindent 6 }}
      containers:
        - name: router
          args:
            - router
            - --json
            - --listen=0.0.0.0:7450
            - --pools={{ keys .Values.pools | sortAlpha | join "," }}
            - --qdrant={{ default (printf "http://%s:6334" (include "skillet.name" (list . "qdrant"))) .Values.qdrant.url }}
            {{- if $hasCallers }}
            - --callers=/etc/skillet/callers/callers.yaml
            {{- else if .Values.allowUnauthenticated }}
            - --allow-unauthenticated
            {{- $service := include "skillet.name" $it }}
            {{- $inNamespace := printf "%s.%s" $service .Release.Namespace }}
            - --allow-host={{ $service }},{{ $inNamespace }},{{ $inNamespace }}.svc,{{ $inNamespace }}.svc.cluster.local
            {{- end }}
            - {{ printf "--mcp-timeout=%s" $router.mcp.timeout | quote }}
            {{- range $router.mcp.expose }}
            - {{ printf "--mcp-expose=%s" . | quote }}
            {{- end }}
            {{- if $router.tlsSecret }}
            - --tls-cert=/etc/skillet/tls/tls.crt
            - --tls-key=/etc/skillet/tls/tls.key
            {{- end }}
            {{- if $router.clientCaSecret }}
            - --client-ca=/etc/skillet/clients/ca.crt
            {{- end }}
            {{- with $router.publicUrl }}
            - {{ printf "--public-url=%s" . | quote }}
            {{- end }}
            {{- range $router.args }}
            - {{ quote . }}
            {{- end }}
          {{- include "skillet.container" (list . $router) | nindent 10 }}
            {{- with (empty .Values.qdrant.url | ternary (include "skillet.name" (list . "qdrant")) .Values.qdrant.keySecret) }}
            - name: SKILLET_QDRANT_KEY
              valueFrom: {secretKeyRef: {name: {{ quote . }}, key: api-key}}
            {{- end }}
            {{- if $router.modelVolume }}
            - {name: SKILLET_MODEL, value: /model}
            {{- end }}
            {{- if not .Values.nats.url }}
            - {name: SKILLET_NATS_MONITOR, value: {{ include "skillet.natsUrls" (list . "http://" 8222) | quote }}}
            {{- else if .Values.nats.monitoringEndpoint }}
            - {name: SKILLET_NATS_MONITOR, value: {{ print "http://" .Values.nats.monitoringEndpoint | quote }}}
            {{- end }}
          ports: [{name: grpc, containerPort: 7450}, {name: metrics, containerPort: 9464}]
          # The router keeps serving until the Service has stopped sending it connections.
          lifecycle: {preStop: {sleep: {seconds: 5}}}
          {{- $secrets := dict "callers" (empty .Values.callers | ternary .Values.callersSecret (include "skillet.name" $it)) "tls" $router.tlsSecret "clients" $router.clientCaSecret }}
          volumeMounts:
            {{- include "skillet.sharedMounts" . | nindent 12 }}
            {{- if $router.modelVolume }}
            - {name: model, mountPath: /model, readOnly: true}
            {{- end }}
            {{- range $name, $secret := $secrets }}
            {{- if $secret }}
            - {name: {{ $name }}, mountPath: /etc/skillet/{{ $name }}, readOnly: true}
            {{- end }}
            {{- end }}
      volumes:
        {{- include "skillet.sharedVolumes" . | nindent 8 }}
        {{- with $router.modelVolume }}
        - {{ include "skillet.volume" (list "model" . false) }}
        {{- end }}
        {{- range $name, $secret := $secrets }}
        {{- if $secret }}
        - {name: {{ $name }}, secret: {secretName: {{ quote $secret }}}}
        {{- end }}
        {{- end }}
        {{- if not $router.modelCache.persistent }}
        - {name: cache, emptyDir: {sizeLimit: {{ $router.modelCache.size }}}}
        {{- end }}
  {{- if $router.modelCache.persistent }}
  {{- include "skillet.claim" (list "cache" $router.modelCache) | nindent 2 }}
  {{- end }}
