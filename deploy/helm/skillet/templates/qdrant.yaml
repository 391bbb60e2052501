{{- if not .Values.qdrant.url }}
{{- $it := list . "qdrant" }}
{{- $qdrant := .Values.qdrant }}
apiVersion: v1
kind: Secret
metadata: {{- include "skillet.metadata" $it | nindent 2 }}
stringData:
  api-key: {{ include "skillet.password" (list . "qdrant" "api-key" $qdrant.apiKey) | quote }}
---
apiVersion: v1
kind: Service
metadata: {{- include "skillet.metadata" $it | nindent 2 }}
spec:
  selector: {{- include "skillet.selector" $it | nindent 4 }}
  ports: [{name: grpc, port: 6334}]
---
# One replica is enough. Routers use keywords while Qdrant is down, and rebuild the index if it is lost.
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "skillet.metadata" $it | nindent 2 }}
spec:
  replicas: 1
  serviceName: {{ include "skillet.name" $it }}
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}
  selector:
    matchLabels: {{- include "skillet.selector" $it | nindent 6 }}
  template:
    metadata:
      labels: {{- include "skillet.selector" $it | nindent 8 }}
    spec:
      {{- include "skillet.pod" (list . "qdrant" $qdrant 1000) | nindent 6 }}
      containers:
        - name: qdrant
          image: {{ quote $qdrant.image }}
          env:
            - {name: QDRANT__TELEMETRY_DISABLED, value: "true"}
            - {name: QDRANT__STORAGE__SNAPSHOTS_PATH, value: /tmp/snapshots}
            - {name: QDRANT_INIT_FILE_PATH, value: /tmp/initialized}
            - name: QDRANT__SERVICE__API_KEY
              valueFrom: {secretKeyRef: {name: {{ include "skillet.name" $it }}, key: api-key}}
          resources: {{ toJson $qdrant.resources }}
          {{- include "skillet.confinement" . | nindent 10 }}
          ports: [{name: http, containerPort: 6333}, {name: grpc, containerPort: 6334}]
          startupProbe: {httpGet: {path: /livez, port: http}, failureThreshold: 30}
          readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /livez, port: http}, timeoutSeconds: 5, failureThreshold: 6}
          volumeMounts: [{name: data, mountPath: /qdrant/storage}, {name: scratch, mountPath: /tmp}]
      volumes: [{name: scratch, emptyDir: {}}]
  {{- include "skillet.claim" (list "data" $qdrant.storage) | nindent 2 }}
{{- end }}
