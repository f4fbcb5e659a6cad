AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: The eks-gate function and its access to one EKS cluster. Exports the ServiceToken for Custom::EksGate.

# Generated from provider.yaml by `make docs`. Do not edit.

Parameters:
  ClusterName:
    Type: String
    Description: The EKS cluster, in this account and Region.
    AllowedPattern: "[0-9A-Za-z][\\w-]{0,99}"
  Architecture:
    Type: String
    Description: Must be the one that the code was built for.
    Default: x86_64
    AllowedValues: [x86_64, arm64]
  Runtime:
    Type: String
    Description: Code built for provided.al2 runs on both.
    Default: provided.al2
    AllowedValues: [provided.al2, provided.al2023]
  ClusterAccess:
    Type: String
    Description: >-
      What the function may do in the cluster, and so how many of the 23 faults in the manual's Access page a gate can see.
      Admin proves 23, with no further step. Its AmazonEKSClusterAdminPolicy lets the role do anything in the cluster.
      Rbac proves 23, once you have applied what `eks-gate access` prints for your gates. The role can only read and make dry runs.
      ReadAll proves 4 and misses 8, such as a Pod Identity that is not live yet or a webhook's wrong CA.
      Its AmazonEKSAdminViewPolicy cannot write, and lets the role read every Secret.
      None makes no access entry, and proves nothing until you admit the role yourself or your gates name an AssumeRoleArn.
    AllowedValues: [Admin, Rbac, ReadAll, None]
    ConstraintDescription: must be Admin or Rbac, which give proof, or else ReadAll or None
  EditNamespaces:
    Type: String
    Description: >-
      Comma-separated namespaces that get AmazonEKSEditPolicy under ReadAll, so that Pod Identity can be proven in them.
      The policy allows real writes too.
    Default: ""
    AllowedPattern: "([a-z0-9-]+(,[a-z0-9-]+)*)?"
    ConstraintDescription: must be namespace names with commas and no spaces between them
  KubernetesGroup:
    Type: String
    Description: The function's group in the cluster, as given to `eks-gate access --group`.
    Default: eks-gate
    MinLength: 1
  AssumableRoleArns:
    Type: String
    Description: Comma-separated roles that a gate may name as AssumeRoleArn.
    Default: ""
    AllowedPattern: "(arn:[a-z-]+:iam::\\d{12}:role/[\\w+=.@/-]+(,arn:[a-z-]+:iam::\\d{12}:role/[\\w+=.@/-]+)*)?"
    ConstraintDescription: must be role ARNs without wildcards, with commas and no spaces between them
  SubnetIds:
    Type: String
    Description: >-
      Comma-separated private subnets, for a cluster whose endpoint is not open to the internet.
      They need NAT or VPC endpoints. Without a route to S3, CloudFormation never gets its reply.
    Default: ""
    AllowedPattern: "(subnet-[0-9a-f]+(,subnet-[0-9a-f]+)*)?"
    ConstraintDescription: must be subnet ids with commas and no spaces between them
  SecurityGroupIds:
    Type: String
    Description: Comma-separated security groups that the cluster admits on port 443. Goes with SubnetIds.
    Default: ""
    AllowedPattern: "(sg-[0-9a-f]+(,sg-[0-9a-f]+)*)?"
    ConstraintDescription: must be security group ids with commas and no spaces between them
  HttpsProxy:
    Type: String
    Description: An http:// proxy for AWS, the cluster and the reply.
    Default: ""
    AllowedPattern: "(http://\\S+)?"
  NoProxy:
    Type: String
    Description: Comma-separated hosts to reach without HttpsProxy.
    Default: ""
  LogLevel:
    Type: String
    Default: INFO
    AllowedValues: [DEBUG, INFO, WARN, ERROR]
  LogRetentionDays:
    Type: Number
    Default: 30
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653]

Rules:
  SubnetsAndSecurityGroupsGoTogether:
    Assertions:
      - AssertDescription: Give both SubnetIds and SecurityGroupIds, or neither.
        Assert: !Or
          - !And [!Equals [!Ref SubnetIds, ""], !Equals [!Ref SecurityGroupIds, ""]]
          - !And [!Not [!Equals [!Ref SubnetIds, ""]], !Not [!Equals [!Ref SecurityGroupIds, ""]]]

Conditions:
  HasAccessEntry: !Not [!Equals [!Ref ClusterAccess, None]]
  ReadsAll: !Equals [!Ref ClusterAccess, ReadAll]
  IsAdmin: !Equals [!Ref ClusterAccess, Admin]
  HasProxy: !Not [!Equals [!Ref HttpsProxy, ""]]
  EditsNamespaces: !Not [!Equals [!Ref EditNamespaces, ""]]
  AssumesRoles: !Not [!Equals [!Ref AssumableRoleArns, ""]]
  InVpc: !And [!Not [!Equals [!Ref SubnetIds, ""]], !Not [!Equals [!Ref SecurityGroupIds, ""]]]

Resources:
  Function:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties:
        Binary: bootstrap
      cfn-lint:
        config:
          ignore_checks: [W1030, W2531] # provided.al2 is deprecated; Runtime offers its successor.
    Properties:
      # A gate's ServiceToken can never change, so neither can this name.
      FunctionName: !Ref AWS::StackName
      Description: Waits until the next step of an EKS deployment would succeed
      CodeUri: ../handler/lambda
      Handler: bootstrap
      Runtime: !Ref Runtime
      Architectures: [!Ref Architecture]
      MemorySize: 512
      Timeout: 900
      Role: !GetAtt Role.Arn
      Environment: !If
        - HasProxy
        - Variables: {HTTPS_PROXY: !Ref HttpsProxy, NO_PROXY: !Ref NoProxy}
        - !Ref AWS::NoValue
      LoggingConfig:
        LogGroup: !Ref LogGroup
        LogFormat: JSON
        ApplicationLogLevel: !Ref LogLevel
      VpcConfig: !If
        - InVpc
        - SubnetIds: !Split [",", !Ref SubnetIds]
          SecurityGroupIds: !Split [",", !Ref SecurityGroupIds]
        - !Ref AWS::NoValue

  LogGroup:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}
      RetentionInDays: !Ref LogRetentionDays

  Role:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: sts:AssumeRole
            Principal: {Service: lambda.amazonaws.com}
      ManagedPolicyArns: !If
        - InVpc
        - [!Sub "arn:${AWS::Partition}:iam::aws:policy/service-role/AWSLambdaVPCAccessExecutionRole"]
        - !Ref AWS::NoValue
      Policies:
        - PolicyName: eks-gate
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              # BEGIN statements, generated by `make docs`
              - Sid: FindCluster
                Effect: Allow
                Action: [eks:DescribeCluster]
                Resource: !Sub arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:cluster/${ClusterName}
              - Sid: RecogniseRollback
                Effect: Allow
                Action: [cloudformation:DescribeStacks]
                Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/*
              - Sid: ContinueLongWaits
                Effect: Allow
                Action: [lambda:InvokeFunction]
                Resource:
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}:$LATEST
              - !If
                - AssumesRoles
                - Sid: AssumeListedRoles
                  Effect: Allow
                  Action: [sts:AssumeRole]
                  Resource: !Split [",", !Ref AssumableRoleArns]
                - !Ref AWS::NoValue
              - Sid: WriteLogs
                Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt LogGroup.Arn
              - Sid: FindAssociations
                Effect: Allow
                Action: [eks:ListPodIdentityAssociations]
                Resource: !Sub arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:cluster/${ClusterName}
              - Sid: FindOidcProvider
                Effect: Allow
                Action: [iam:GetOpenIDConnectProvider]
                Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:oidc-provider/*
              - Sid: ReadAddons
                Effect: Allow
                Action: [eks:DescribeAddon]
                Resource: !Sub arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:addon/${ClusterName}/*/*
              - Sid: ReadAssociations
                Effect: Allow
                Action: [eks:DescribePodIdentityAssociation]
                Resource: !Sub arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:podidentityassociation/${ClusterName}/*
              - Sid: ReadTrust
                Effect: Allow
                Action: [iam:GetRole]
                Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/*
              # END statements

  AccessEntry:
    Type: AWS::EKS::AccessEntry
    Condition: HasAccessEntry
    Properties:
      ClusterName: !Ref ClusterName
      PrincipalArn: !GetAtt Role.Arn
      KubernetesGroups: [!Ref KubernetesGroup]
      AccessPolicies: !If
        - ReadsAll
        - - PolicyArn: !Sub arn:${AWS::Partition}:eks::aws:cluster-access-policy/AmazonEKSAdminViewPolicy
            AccessScope: {Type: cluster}
          - !If
            - EditsNamespaces
            - PolicyArn: !Sub arn:${AWS::Partition}:eks::aws:cluster-access-policy/AmazonEKSEditPolicy
              AccessScope:
                Type: namespace
                Namespaces: !Split [",", !Ref EditNamespaces]
            - !Ref AWS::NoValue
        - !If
          - IsAdmin
          - - PolicyArn: !Sub arn:${AWS::Partition}:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy
              AccessScope: {Type: cluster}
          - []

Outputs:
  ServiceToken:
    Description: The ServiceToken of every Custom::EksGate
    Value: !GetAtt Function.Arn
    Export:
      Name: !Sub ${AWS::StackName}-ServiceToken
  RoleArn:
    Description: The function's role, for the trust policy of a role that it assumes, or for aws-auth
    Value: !GetAtt Role.Arn
