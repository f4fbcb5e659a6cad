AWSTemplateFormatVersion: "2010-09-09"
Description: Installs external-dns only once new Pods of its ServiceAccount get Pod Identity credentials.

# For proof rather than observation, deploy the provider with EditNamespaces=external-dns.
# The AWSQS types are public extensions that must be activated in the account.

Metadata:
  cfn-lint:
    config:
      ignore_checks: [E3006] # cfn-lint has no schema for extensions.

Parameters:
  ClusterName:
    Type: String
  RoleArn:
    Type: String
    Description: The role for external-dns. It must trust pods.eks.amazonaws.com.

Resources:
  Namespace:
    Type: AWSQS::Kubernetes::Resource
    Properties:
      ClusterName: !Ref ClusterName
      Manifest: |
        apiVersion: v1
        kind: Namespace
        metadata:
          name: external-dns

  # Made here and not by the chart, because a probe Pod needs its account to exist.
  ServiceAccount:
    Type: AWSQS::Kubernetes::Resource
    DependsOn: Namespace
    Properties:
      ClusterName: !Ref ClusterName
      Namespace: external-dns
      Manifest: |
        apiVersion: v1
        kind: ServiceAccount
        metadata:
          namespace: external-dns
          name: external-dns

  Association:
    Type: AWS::EKS::PodIdentityAssociation
    Properties:
      ClusterName: !Ref ClusterName
      Namespace: external-dns
      ServiceAccount: external-dns
      RoleArn: !Ref RoleArn

  IdentityReady:
    Type: Custom::EksGate
    DependsOn: ServiceAccount
    Properties:
      ServiceToken: !ImportValue eks-gate-ServiceToken
      ServiceTimeout: 660
      ClusterName: !Ref ClusterName
      # Orders the gate after the association, and runs it again if that is replaced.
      Trigger: !GetAtt Association.AssociationId
      Checks:
        - Type: PodIdentity
          Namespace: external-dns
          ServiceAccount: external-dns
          RoleArn: !Ref RoleArn

  Chart:
    Type: AWSQS::Kubernetes::Helm
    DependsOn: IdentityReady
    Properties:
      ClusterID: !Ref ClusterName
      Namespace: external-dns
      Name: external-dns
      Repository: https://kubernetes-sigs.github.io/external-dns
      Chart: external-dns/external-dns
      ValueYaml: |
        serviceAccount:
          create: false
          name: external-dns

Outputs:
  Evidence:
    Value: !GetAtt IdentityReady.Evidence
  Summary:
    Value: !GetAtt IdentityReady.Summary
