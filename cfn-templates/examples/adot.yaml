AWSTemplateFormatVersion: "2010-09-09"
Description: Installs the ADOT add-on only once the webhook of cert-manager, which its Certificate needs, answers.

Parameters:
  ClusterName:
    Type: String

Resources:
  CertManager:
    Type: AWS::EKS::Addon
    Properties:
      ClusterName: !Ref ClusterName
      AddonName: cert-manager

  CertManagerReady:
    Type: Custom::EksGate
    DependsOn: CertManager
    Properties:
      ServiceToken: !ImportValue eks-gate-ServiceToken
      ServiceTimeout: 660
      ClusterName: !Ref ClusterName
      Checks:
        - Type: Addon
          Name: cert-manager
        - Type: Operator
          Namespace: cert-manager
          ProbeResources: [issuers.cert-manager.io]

  Adot:
    Type: AWS::EKS::Addon
    DependsOn: CertManagerReady
    Properties:
      ClusterName: !Ref ClusterName
      AddonName: adot

Outputs:
  Evidence:
    Value: !GetAtt CertManagerReady.Evidence
  Summary:
    Value: !GetAtt CertManagerReady.Summary
