{{- if not .Values.nats.url }}
{{- $it := list . "nats" }}
{{- $nats := .Values.nats }}
{{- $password := include "skillet.password" (list . "nats" "password" $nats.password) }}
{{- $tls := `tls { cert_file: /etc/nats-tls/tls.crt, key_file: /etc/nats-tls/tls.key, ca_file: /etc/nats-tls/ca.crt }` }}
apiVersion: v1
kind: Secret
metadata: {{- include "skillet.metadata" $it | nindent 2 }}
stringData:
  password: {{ quote $password }}
  nats.conf: |
    server_name: $POD_NAME
    http_port: 8222
    authorization { user: skillet, password: {{ quote $password }} }
    # By default an acknowledged write can wait two minutes for its fsync.
    jetstream { store_dir: /data, sync_interval: always }
    {{- if $nats.tlsSecret }}
    {{ $tls }}
    {{- end }}
    {{- if gt (int $nats.replicas) 1 }}
    cluster {
      name: skillet
      port: 6222
      # Clients and KEDA then connect by DNS names, which outlive a pod's address.
      no_advertise: true
      authorization { user: skillet, password: {{ quote $password }} }
      routes: {{ include "skillet.natsUrls" (list . (printf "nats://skillet:%s@" $password) 6222) | splitList "," | toJson }}
      {{- if $nats.tlsSecret }}
      {{ $tls }}
      {{- end }}
    }
    {{- end }}
---
apiVersion: v1
kind: Service
metadata: {{- include "skillet.metadata" $it | nindent 2 }}
spec:
  clusterIP: None
  # A node is not ready until it has found the others.
  publishNotReadyAddresses: true
  selector: {{- include "skillet.selector" $it | nindent 4 }}
  ports: [{name: client, port: 4222}, {name: cluster, port: 6222}, {name: monitor, port: 8222}]
---
{{ include "skillet.budget" $it }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "skillet.metadata" $it | nindent 2 }}
spec:
  replicas: {{ $nats.replicas }}
  serviceName: {{ include "skillet.name" $it }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "skillet.selector" $it | nindent 6 }}
  template:
    metadata:
      labels: {{- include "skillet.selector" $it | nindent 8 }}
    spec:
      {{- include "skillet.pod" (list . "nats" $nats 1000) | nindent 6 }}
      terminationGracePeriodSeconds: 60
      containers:
        - name: nats
          image: {{ quote $nats.image }}
          command: [nats-server]
          args: [--config, /etc/nats/nats.conf]
          env: [{name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
          resources: {{ toJson $nats.resources }}
          {{- include "skillet.confinement" . | nindent 10 }}
          ports: [{name: client, containerPort: 4222}, {name: cluster, containerPort: 6222}, {name: monitor, containerPort: 8222}]
          # The probe waits until the node's streams have caught up, so that a rolling update takes one node at a
          # time.
          startupProbe: {httpGet: {path: /healthz, port: monitor}, periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 360}
          readinessProbe: {httpGet: {path: "/healthz?js-server-only=true", port: monitor}, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: "/healthz?js-enabled-only=true", port: monitor}, timeoutSeconds: 5, failureThreshold: 6}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: config, mountPath: /etc/nats, readOnly: true}
            {{- if $nats.tlsSecret }}
            - {name: tls, mountPath: /etc/nats-tls, readOnly: true}
            {{- end }}
      volumes:
        - {name: config, secret: {secretName: {{ include "skillet.name" $it }}}}
        {{- with $nats.tlsSecret }}
        - {name: tls, secret: {secretName: {{ quote . }}}}
        {{- end }}
  {{- include "skillet.claim" (list "data" $nats.storage) | nindent 2 }}
{{- end }}
