# A chart in the shape of External Secrets': its kinds, and a webhook that validates them.
{{- $scopes := dict "ClusterSecretStore" "Cluster" "ExternalSecret" "Namespaced" "SecretStore" "Namespaced" }}
{{- range $kind, $scope := $scopes }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: {{ lower $kind }}s.external-secrets.io
spec:
  group: external-secrets.io
  scope: {{ $scope }}
  names:
    kind: {{ $kind }}
    plural: {{ lower $kind }}s
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
{{- end }}
---
apiVersion: v1
kind: Service
metadata: {name: external-secrets-webhook}
spec:
  selector: {app: external-secrets-webhook}
  ports:
    - name: webhook
      port: 443
      targetPort: {{ .Values.webhook.port }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: external-secrets-webhook}
spec:
  selector: {matchLabels: {app: external-secrets-webhook}}
  template:
    metadata: {labels: {app: external-secrets-webhook}}
    spec:
      containers:
        - name: webhook
          image: example.com/external-secrets:{{ .Chart.Version }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: external-secrets}
webhooks:
{{- range $kind, $_ := $scopes }}
  - name: validate.{{ lower $kind }}.external-secrets.io
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      caBundle: {{ $.Values.caBundle }}
      service:
        namespace: {{ $.Release.Namespace }}
        name: external-secrets-webhook
        path: /{{ lower $kind }}
    rules:
      - apiGroups: [external-secrets.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE, DELETE]
        resources:
          - {{ lower $kind }}s
{{- end }}
