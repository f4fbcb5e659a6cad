# An invented operator, rendered as a chart would be: no namespaces, no CA, and no release labels.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: lamps.lighthouse.example.com}
spec:
  group: lighthouse.example.com
  scope: Namespaced
  names: {plural: lamps, kind: Lamp}
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig:
        service: {namespace: coast, name: lighthouse-conversion, path: /convert}
  versions:
    - name: v1
      served: true
      storage: true
      schema: &schema
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [period]
              x-kubernetes-validations: [{rule: has(self.colour) != has(self.sectors)}]
              properties:
                period: {type: string, pattern: '^\d+(ms|s)$'}
                colour: {type: string, enum: [white, red]}
                sectors: {type: array, minItems: 2, items: {type: integer, maximum: 359}}
    - {name: v1beta1, served: true, storage: false, schema: *schema}
---
apiVersion: v1
kind: Service
metadata: {name: lighthouse-admission}
spec:
  selector: {app: lighthouse}
  ports: [{name: https, port: 443, targetPort: webhook}, {name: metrics, port: 8080}]
---
apiVersion: v1
kind: Service
metadata: {name: lighthouse-conversion}
spec:
  selector: {app: lighthouse}
  ports: [{port: 443, targetPort: 8443}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: lighthouse}
spec:
  selector: {matchLabels: {app: lighthouse}}
  template:
    metadata: {labels: {app: lighthouse}}
    spec:
      containers: [{name: manager, image: example.com/lighthouse:1}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: lighthouse}
webhooks:
  - name: lamps.lighthouse.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    matchPolicy: Exact
    clientConfig:
      caBundle: Cg==
      service: {namespace: coast, name: lighthouse-admission, path: /validate}
    rules:
      - {apiGroups: [lighthouse.example.com], apiVersions: [v1], operations: [CREATE], resources: ['*/*']}
