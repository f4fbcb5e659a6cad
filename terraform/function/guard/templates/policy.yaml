apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ .Values.group }}-dry-run-only
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: ["*/*"]}
  matchConditions:
    - name: is-the-gate
      expression: has(request.userInfo.groups) && {{ quote .Values.group }} in request.userInfo.groups
  validations:
    - expression: has(request.dryRun) && request.dryRun
      reason: Forbidden
      message: eks-gate may only make dry runs
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ .Values.group }}-dry-run-only
spec:
  policyName: {{ .Values.group }}-dry-run-only
  validationActions: [Deny]
