{{- range .Values.documents }}
---
{{ toYaml . }}
{{- end }}
