AWSTemplateFormatVersion: "2010-09-09"
Description: Installs External Secrets, and creates a SecretStore only once the operator's webhook answers.

# The AWSQS types are public extensions that must be activated in the account. Any other way to
# install a chart or apply a manifest fits around the gate just as well.

Metadata:
  cfn-lint:
    config:
      ignore_checks: [E3006] # cfn-lint has no schema for extensions.

Parameters:
  ClusterName:
    Type: String
  ChartVersion:
    Type: String
    Description: A version of the external-secrets chart that serves external-secrets.io/v1.

Resources:
  Chart:
    Type: AWSQS::Kubernetes::Helm
    Properties:
      ClusterID: !Ref ClusterName
      Namespace: external-secrets
      Name: external-secrets
      Repository: https://charts.external-secrets.io
      Chart: external-secrets/external-secrets
      Version: !Ref ChartVersion

  OperatorReady:
    Type: Custom::EksGate
    DependsOn: Chart
    Properties:
      ServiceToken: !ImportValue eks-gate-ServiceToken
      ServiceTimeout: 660
      ClusterName: !Ref ClusterName
      # CloudFormation runs the gate again only when one of its properties changes.
      Trigger: !Ref ChartVersion
      Checks:
        - Type: Operator
          Namespace: external-secrets
          Release: external-secrets
          ProbeResources: [secretstores.external-secrets.io]

  SecretStore:
    Type: AWSQS::Kubernetes::Resource
    DependsOn: OperatorReady
    Properties:
      ClusterName: !Ref ClusterName
      Namespace: external-secrets
      Manifest: !Sub |
        apiVersion: external-secrets.io/v1
        kind: SecretStore
        metadata:
          namespace: external-secrets
          name: secrets-manager
        spec:
          provider:
            aws:
              service: SecretsManager
              region: ${AWS::Region}

Outputs:
  Evidence:
    Value: !GetAtt OperatorReady.Evidence
  Summary:
    Value: !GetAtt OperatorReady.Summary
