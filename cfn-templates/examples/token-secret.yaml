AWSTemplateFormatVersion: "2010-09-09"
Description: Creates a token Secret only once its ServiceAccount exists, then waits until the token is filled in.

# Kubernetes deletes a token Secret whose account is missing. Here something outside the stack makes
# the account. If the stack makes it, a DependsOn does the first gate's job.
# The AWSQS type is a public extension that must be activated in the account.

Metadata:
  cfn-lint:
    config:
      ignore_checks: [E3006] # cfn-lint has no schema for extensions.

Parameters:
  ClusterName:
    Type: String

Resources:
  AccountExists:
    Type: Custom::EksGate
    Properties:
      ServiceToken: !ImportValue eks-gate-ServiceToken
      ServiceTimeout: 660
      ClusterName: !Ref ClusterName
      Checks:
        - {Type: ServiceAccount, Namespace: default, Name: deployer}

  Token:
    Type: AWSQS::Kubernetes::Resource
    DependsOn: AccountExists
    Properties:
      ClusterName: !Ref ClusterName
      Namespace: default
      Manifest: |
        apiVersion: v1
        kind: Secret
        type: kubernetes.io/service-account-token
        metadata:
          namespace: default
          name: deployer-token
          annotations:
            kubernetes.io/service-account.name: deployer

  TokenFilledIn:
    Type: Custom::EksGate
    DependsOn: Token
    Properties:
      ServiceToken: !ImportValue eks-gate-ServiceToken
      ServiceTimeout: 660
      ClusterName: !Ref ClusterName
      Checks:
        - {Type: ServiceAccount, Namespace: default, Name: deployer, TokenSecret: deployer-token}
