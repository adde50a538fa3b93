{{- with .Values.persistence }}
{{- if and .enabled (not .existingClaim) (not $.Values.database.existingSecret) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "dashboard.metadata" (list $ "data") | nindent 2 }}
  annotations:
    {{- include "dashboard.keep" $ | nindent 4 }}
spec:
  accessModes: [ReadWriteOnce]
  {{- with .storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ .size }}
{{- end }}
{{- end }}
