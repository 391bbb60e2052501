{{/* Each of these takes (list ROOT COMPONENT). A component is router, nats, qdrant, credential-key or worker-POOL. */}}
{{- define "skillet.name" -}}
{{- $name := printf "%s-%s" (first .).Release.Name (last .) -}}
{{- $plain := $name | replace "_" "-" | trunc 43 | trimSuffix "-" -}}
{{- /* A name that had to be changed gets a hash, so that two names cannot collide. */ -}}
{{ $plain }}{{ if ne $plain $name }}-{{ sha256sum $name | trunc 8 }}{{ end }}
{{- end }}

{{- define "skillet.selector" -}}
app.kubernetes.io/name: skillet
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ splitList "-" (last .) | first }}
{{- if hasPrefix "worker-" (last .) }}
skillet/workload: {{ include "skillet.name" . }}
{{- end }}
{{- end }}

{{- define "skillet.metadata" -}}
name: {{ include "skillet.name" . }}
labels: {{- include "skillet.selector" . | nindent 2 }}
{{- end }}

{{- define "skillet.budget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "skillet.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "skillet.selector" . | nindent 6 }}
{{- end }}

{{/* Takes (list ROOT COMPONENT VALUES USER). */}}
{{- define "skillet.pod" -}}
{{- $values := index . 2 -}}
automountServiceAccountToken: false
# A Service named skillet-nats would set SKILLET_NATS_* variables.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: {{ index . 3 }}
  runAsGroup: {{ index . 3 }}
  fsGroup: {{ index . 3 }}
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
imagePullSecrets: {{ toJson (first .).Values.image.pullSecrets }}
nodeSelector: {{ toJson $values.nodeSelector }}
tolerations: {{ toJson $values.tolerations }}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: {{ eq (index . 1) "nats" | ternary "DoNotSchedule" "ScheduleAnyway" }}
    nodeTaintsPolicy: Honor
    labelSelector:
      matchLabels: {{- include "skillet.selector" (slice . 0 2) | nindent 8 }}
{{- end }}

{{- define "skillet.confinement" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* Takes (list NAME STORAGE). */}}
{{- define "skillet.claim" -}}
volumeClaimTemplates:
  - metadata: {name: {{ first . }}}
    spec:
      accessModes: [ReadWriteOnce]
      resources: {requests: {storage: {{ (last .).size }}}}
      {{- with (last .).storageClass }}
      storageClassName: {{ quote . }}
      {{- end }}
{{- end }}

{{/* Takes (list ROOT NAME). A pool's values over the defaults, as JSON. */}}
{{- define "skillet.pool" -}}
{{- $values := (first .).Values -}}
{{ mergeOverwrite (deepCopy $values.poolDefaults) (index $values.pools (last .)) | toJson }}
{{- end }}

{{- define "skillet.natsDomain" -}}
{{ include "skillet.name" (list . "nats") }}.{{ .Release.Namespace }}.svc
{{- end }}

{{/* Takes (list ROOT START PORT). */}}
{{- define "skillet.natsUrls" -}}
{{- $root := first . -}}
{{- range $node := until (int $root.Values.nats.replicas) -}}
{{ if $node }},{{ end }}{{ index $ 1 }}{{ include "skillet.name" (list $root "nats") }}-{{ $node }}.{{ include "skillet.natsDomain" $root }}:{{ last $ }}
{{- end -}}
{{- end }}

{{/* What routers and workers have in common. Takes (list ROOT VALUES). */}}
{{- define "skillet.container" -}}
{{- $root := first . -}}
{{- $values := $root.Values -}}
image: {{ (last .).image | default (printf "%s:%s" $values.image.repository (default $root.Chart.AppVersion $values.image.tag)) | quote }}
imagePullPolicy: {{ $values.image.pullPolicy }}
command: [skillet]
resources: {{ toJson (last .).resources }}
{{ include "skillet.confinement" . }}
livenessProbe:
  httpGet: {path: /livez, port: metrics}
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: metrics}
  periodSeconds: 3
  timeoutSeconds: 3
  # The threshold outlasts a NATS leader election, which affects every pod at once.
  failureThreshold: 5
env:
  - {name: SKILLET_CACHE, value: /cache}
  - {name: SKILLET_CREDENTIAL_KEY_FILE, value: /etc/skillet/credentials/credential.key}
  - {name: SKILLET_METRICS, value: "0.0.0.0:9464"}
  - {name: SKILLET_LOG_FORMAT, value: {{ $values.telemetry.logFormat }}}
  - {name: SKILLET_ALLOW_FAULTS, value: {{ quote $values.allowFaults }}}
  {{- with $values.telemetry.otlp }}
  - {name: SKILLET_OTLP, value: {{ quote . }}}
  - {name: SKILLET_TRACE_DATA, value: {{ quote $values.telemetry.traceData }}}
  {{- end }}
  - {name: SKILLET_NATS, value: {{ default (include "skillet.natsUrls" (list $root "nats://" 4222)) $values.nats.url | quote }}}
  {{- if not $values.nats.url }}
  - {name: SKILLET_NATS_USER, value: skillet}
  - name: SKILLET_NATS_PASSWORD
    valueFrom: {secretKeyRef: {name: {{ include "skillet.name" (list $root "nats") }}, key: password}}
  {{- end }}
  {{- if $values.nats.credsSecret }}
  - {name: SKILLET_NATS_CREDS, value: /etc/skillet/nats/nats.creds}
  {{- end }}
  {{- if $values.nats.tlsSecret }}
  - {name: SKILLET_NATS_CA, value: /etc/skillet/nats/ca.crt}
  {{- end }}
  {{- if $values.caSecret }}
  - {name: SSL_CERT_FILE, value: /etc/skillet/ca/ca.crt}
  - {name: SSL_CERT_DIR, value: /etc/ssl/certs}
  {{- end }}
  {{- range (last .).env }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{- define "skillet.sharedMounts" -}}
- {name: cache, mountPath: /cache}
- {name: credential-key, mountPath: /etc/skillet/credentials, readOnly: true}
- {name: nats, mountPath: /etc/skillet/nats, readOnly: true}
{{- if .Values.caSecret }}
- {name: ca, mountPath: /etc/skillet/ca, readOnly: true}
{{- end }}
{{- end }}

{{- define "skillet.sharedVolumes" -}}
{{- with .Values.caSecret -}}
- {name: ca, secret: {secretName: {{ quote . }}, items: [{key: ca.crt, path: ca.crt}]}}
{{ end -}}
- name: credential-key
  secret:
    secretName: {{ .Values.credentialKeySecret | default (include "skillet.name" (list . "credential-key")) | quote }}
    items: [{key: credential.key, path: credential.key}]
- name: nats
  projected:
    sources:
      {{- with .Values.nats.credsSecret }}
      - secret: {name: {{ quote . }}, items: [{key: nats.creds, path: nats.creds}]}
      {{- end }}
      {{- with .Values.nats.tlsSecret }}
      - secret: {name: {{ quote . }}, items: [{key: ca.crt, path: ca.crt}]}
      {{- end }}
{{- end }}

{{/* Takes (list NAME SOURCE WRITABLE). */}}
{{- define "skillet.volume" -}}
{{- $source := index . 1 | deepCopy }}
{{- /* Without readOnly, the kubelet would change the files' group to the pod's. */}}
{{- range pick $source "persistentVolumeClaim" "csi" "nfs" }}
{{- $_ := set . "readOnly" (not (last $)) }}
{{- end }}
{{- set $source "name" (first .) | toJson }}
{{- end }}

{{/* Takes (list ROOT COMPONENT KEY GIVEN). Gives the value GIVEN, else the installed value, else a new one. */}}
{{- define "skillet.password" -}}
{{- $installed := lookup "v1" "Secret" (first .).Release.Namespace (include "skillet.name" (slice . 0 2)) -}}
{{ last . | default (dig "data" (index . 2) "" $installed | b64dec) | default (randAlphaNum 40) }}
{{- end }}
