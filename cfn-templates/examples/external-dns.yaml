AWSTemplateFormatVersion: "2010-09-09"
Description: Installs the external-dns add-on only once its Pod Identity association has taken effect.

# The add-on makes its own ServiceAccount, and no Pod can be probed without one. So a first install
# ends as `observed`, 30 s after the association. Where the account exists, the gate has proof.

Parameters:
  ClusterName:
    Type: String
  RoleArn:
    Type: String
    Description: The role for external-dns. It must trust pods.eks.amazonaws.com.

Resources:
  Association:
    Type: AWS::EKS::PodIdentityAssociation
    Properties:
      ClusterName: !Ref ClusterName
      Namespace: external-dns
      ServiceAccount: external-dns
      RoleArn: !Ref RoleArn

  IdentityReady:
    Type: Custom::EksGate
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

  ExternalDns:
    Type: AWS::EKS::Addon
    DependsOn: IdentityReady
    Properties:
      ClusterName: !Ref ClusterName
      AddonName: external-dns

Outputs:
  Evidence:
    Value: !GetAtt IdentityReady.Evidence
  Summary:
    Value: !GetAtt IdentityReady.Summary
