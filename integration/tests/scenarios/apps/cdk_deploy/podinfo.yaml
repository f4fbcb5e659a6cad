# An application's chart. Its Pods need the Secret that External Secrets makes.
apiVersion: apps/v1
kind: Deployment
metadata: {name: podinfo}
spec:
  selector: {matchLabels: {app: podinfo}}
  template:
    metadata: {labels: {app: podinfo}}
    spec:
      containers:
        - name: podinfo
          image: example.com/podinfo:{{ .Chart.Version }}
          env: {{ toJson .Values.extraEnvs }}
