{{- if and .Values.keda.enabled .Values.nats.url (not .Values.nats.monitoringEndpoint) }}
{{- fail "With nats.url, KEDA needs nats.monitoringEndpoint, such as nats-headless.nats.svc:8222" }}
{{- end }}
{{- range $name := keys .Values.pools | sortAlpha }}
{{- $it := list $ (print "worker-" $name) }}
{{- $pool := include "skillet.pool" (list $ $name) | fromJson }}
{{- $grants := $pool.grants }}
{{- if and $grants.mcp (not (and $grants.mcp.name $grants.mcp.key)) }}
{{- fail (printf "grants.mcp of the pool %s needs the name of a Secret, and its key" $name) }}
{{- end }}
---
{{ include "skillet.budget" $it }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "skillet.metadata" $it | nindent 2 }}
spec:
  {{- if not $.Values.keda.enabled }}
  replicas: {{ $pool.replicas }}
  {{- end }}
  strategy: {rollingUpdate: {maxUnavailable: 0}}
  selector:
    matchLabels: {{- include "skillet.selector" $it | nindent 6 }}
  template:
    metadata:
      labels: {{- include "skillet.selector" $it | nindent 8 }}
    spec:
      {{- include "skillet.pod" (concat $it (list $pool 65532)) | nindent 6 }}
      {{- with $pool.runtimeClassName }}
      runtimeClassName: {{ quote . }}
      {{- end }}
      # After draining, the worker needs a moment to return its unfinished calls to the queue.
      terminationGracePeriodSeconds: {{ add $pool.drainSeconds 10 }}
      containers:
        - name: worker
          args:
            - worker
            - --json
            - --pool={{ $name }}
            - --concurrency={{ $pool.concurrency }}
            - --max-memory={{ $pool.maxMemory }}
            - --max-scratch={{ $pool.maxScratch }}
            - --drain-timeout={{ $pool.drainSeconds }}s
            {{- if $.Values.keda.enabled }}
            - --queue-only
            {{- end }}
            {{- range $grants.http }}
            - {{ print "--allow-http=" . | quote }}
            {{- end }}
            {{- range $grants.networks }}
            - {{ print "--allow-network=" . | quote }}
            {{- end }}
            {{- range $secret, $_ := $grants.secrets }}
            - --secret={{ $secret }}=@/etc/skillet/grants/secrets/{{ $secret }}
            {{- end }}
            {{- range $database, $_ := $grants.databases }}
            - --database={{ $database }}=@/etc/skillet/grants/databases/{{ $database }}
            {{- end }}
            {{- range $volume, $given := $grants.volumes }}
            - --volume={{ $volume }}=/volumes/{{ $volume }}{{ if $given.writable }}:rw{{ end }}
            {{- end }}
            {{- if $grants.mcp }}
            - --mcp-config=/etc/skillet/grants/mcp.json
            {{- end }}
            {{- range $pool.args }}
            - {{ quote . }}
            {{- end }}
          {{- include "skillet.container" (list $ $pool) | nindent 10 }}
            # The worker needs a temporary folder for the test cases of a publish, and for SQLite commits.
            - {name: TMPDIR, value: /cache}
          ports: [{name: metrics, containerPort: 9464}]
          volumeMounts:
            {{- include "skillet.sharedMounts" $ | nindent 12 }}
            - {name: grants, mountPath: /etc/skillet/grants, readOnly: true}
            {{- range $number, $volume := keys $grants.volumes | sortAlpha }}
            - {name: volume-{{ $number }}, mountPath: /volumes/{{ $volume }}, readOnly: {{ not (index $grants.volumes $volume).writable }}}
            {{- end }}
      volumes:
        - {name: cache, emptyDir: {sizeLimit: {{ $pool.cacheSize }}}}
        {{- include "skillet.sharedVolumes" $ | nindent 8 }}
        - name: grants
          projected:
            sources:
              {{- with $grants.mcp }}
              - secret: {name: {{ quote .name }}, items: [{key: {{ quote .key }}, path: mcp.json}]}
              {{- end }}
              {{- range $kind := list "secrets" "databases" }}
              {{- range $granted, $from := index $grants $kind }}
              - secret: {name: {{ quote $from.name }}, items: [{key: {{ quote $from.key }}, path: {{ $kind }}/{{ $granted }}}]}
              {{- with $from.tlsSecret }}
              - secret: {name: {{ quote . }}, items: [{key: tls.crt, path: tls/{{ $granted }}/tls.crt}, {key: tls.key, path: tls/{{ $granted }}/tls.key}]}
              {{- end }}
              {{- end }}
              {{- end }}
        {{- range $number, $volume := keys $grants.volumes | sortAlpha }}
        {{- $given := index $grants.volumes $volume }}
        {{- $source := required (printf "The volume %s of the pool %s has no source" $volume $name) $given.source }}
        - {{ include "skillet.volume" (list (print "volume-" $number) $source $given.writable) }}
        {{- end }}
{{- if $.Values.keda.enabled }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {{- include "skillet.metadata" $it | nindent 2 }}
spec:
  scaleTargetRef: {name: {{ include "skillet.name" $it }}}
  minReplicaCount: {{ $pool.replicas }}
  maxReplicaCount: {{ max $pool.replicas $pool.maxReplicas }}
  pollingInterval: {{ $.Values.keda.pollingInterval }}
  cooldownPeriod: {{ $.Values.keda.cooldownPeriod }}
  # One NATS node that is down can keep KEDA from measuring the queue. The pool then keeps its workers, or gets one.
  fallback: {failureThreshold: 3, replicas: {{ max $pool.replicas 1 }}, behavior: currentReplicasIfHigher}
  triggers:
    - type: nats-jetstream
      metricType: AverageValue
      metadata:
        natsServerMonitoringEndpoint: {{ default (print (include "skillet.natsDomain" $) ":8222") $.Values.nats.monitoringEndpoint | quote }}
        account: {{ quote $.Values.nats.account }}
        stream: SKILLET_JOBS
        # Routers create this consumer, so it exists even while the pool has no worker.
        consumer: pool-{{ $name }}
        # The lag counts running jobs too. One skill gets three quarters of a worker's slots.
        lagThreshold: {{ max 1 (div (mul $pool.concurrency 3) 4) | quote }}
        activationLagThreshold: "0"
{{- end }}
{{- end }}
