{{- if and .Values.credentialKey .Values.credentialKeySecret }}
{{- fail "Both credentialKey and credentialKeySecret are set. Keep one" }}
{{- end }}
{{- if not .Values.credentialKeySecret }}
apiVersion: v1
kind: Secret
metadata: {{- include "skillet.metadata" (list . "credential-key") | nindent 2 }}
data:
  credential.key: {{ include "skillet.password" (list . "credential-key" "credential.key" .Values.credentialKey) | b64enc }}
{{- end }}
