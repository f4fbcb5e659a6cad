import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import {
  NestedStack,
  PermissionsBoundary,
  Stack,
  Tags,
  aws_ec2 as ec2,
  aws_eks as v1,
  aws_eks_v2 as v2,
  aws_iam as iam,
  aws_lambda as lambda,
  aws_sqs,
} from 'aws-cdk-lib';
import { Check, EksGate, type EksGateProps, GateAccess } from 'cdk-eks-gate';
import type { Construct } from 'constructs';
import {
  type Synthesized,
  fixture,
  importedCluster,
  layer,
  newApp,
  object,
  store,
  synth,
  v1Cluster,
  v2Cluster,
} from './support';

const FUNCTION = /^EksGateFunction/;
const RBAC = /^EksGate[0-9A-F]{8}Rbac/;
const DRY_RUN_ONLY = /^EksGate[0-9A-F]{8}DryRunOnly/;
const ROLE_ARN = 'arn:aws:iam::111122223333:role/existing';

function gate(scope: Construct, cluster: EksGateProps['cluster'], props: Partial<EksGateProps> = {}, id = 'Gate') {
  return new EksGate(scope, id, { cluster, checks: [Check.crd('a.b.io')], ...props });
}

function newStack() {
  return new Stack(newApp(), 'Stack');
}

function permissions(t: Synthesized): Record<string, unknown> {
  const policies = t.ofType('AWS::IAM::Policy').filter((id) => id.startsWith('EksGate'));
  const statements = policies.flatMap((id) => t.props(id).PolicyDocument.Statement);
  return Object.fromEntries(statements.flatMap((it) => [it.Action].flat().map((action) => [action, it.Resource])));
}

describe('the function', () => {
  it('keeps its logical id, since a ServiceToken can never change', () => {
    // No release may change these values: every stack that has a gate would fail to update.
    const imported = fixture();
    gate(imported.stack, imported.cluster);
    assert.equal(synth(imported.stack).id(FUNCTION), 'EksGateFunction4120BF0E');
    for (const create of [v1Cluster, v2Cluster]) {
      const stack = newStack();
      gate(stack, create(stack));
      const t = synth(stack);
      assert.deepEqual(t.props('Gate').ServiceToken, { 'Fn::GetAtt': ['EksGateFunction4F72D5F7', 'Arn'] });
      assert.equal(t.props(FUNCTION).FunctionName, undefined);
    }
  });

  it('is shared by cluster and stack, and a gate that changes cluster is a new gate', () => {
    const { stack, cluster } = fixture();
    gate(stack, cluster);
    gate(stack, importedCluster(stack, 'Again'), {}, 'Second');
    gate(stack, importedCluster(stack, 'Far', 'far'), {}, 'Third');
    const t = synth(stack);
    assert.equal(t.ofType('AWS::Lambda::Function').length, 2);
    assert.deepEqual(t.props('Second').ServiceToken, t.props('Gate').ServiceToken);

    const moved = newStack();
    gate(moved, importedCluster(moved, 'Cluster', 'far'));
    assert.notEqual(synth(moved).id('Gate'), t.id('Gate'));
  });

  it('runs on provided.al2 with a log group, and takes its settings from any gate', () => {
    const usual = fixture();
    gate(usual.stack, usual.cluster);
    const t = synth(usual.stack);
    assert.equal(t.props(FUNCTION).Runtime, 'provided.al2');
    assert.deepEqual(t.props(FUNCTION).LoggingConfig.LogGroup, { Ref: t.ofType('AWS::Logs::LogGroup')[0] });

    const { stack, cluster } = fixture();
    gate(stack, cluster);
    gate(stack, cluster, { runtime: lambda.Runtime.PROVIDED_AL2023 }, 'Second');
    assert.equal(synth(stack).props(FUNCTION).Runtime, 'provided.al2023');
  });

  it('may do only what its gates need', () => {
    const { stack, cluster } = fixture();
    gate(stack, cluster, { checks: [Check.podIdentity({ namespace: 'a', serviceAccount: 'b' })] });
    gate(stack, cluster, { assumeRole: iam.Role.fromRoleArn(stack, 'Other', ROLE_ARN) }, 'Second');
    const t = synth(stack);
    const arn = (resource: string, resourceName: string) =>
      stack.resolve(stack.formatArn({ service: 'eks', resource, resourceName }));
    const logs = { 'Fn::GetAtt': [t.ofType('AWS::Logs::LogGroup')[0], 'Arn'] };
    assert.deepEqual(permissions(t), {
      'eks:DescribeCluster': arn('cluster', 'prod'),
      'eks:ListPodIdentityAssociations': arn('cluster', 'prod'),
      'eks:DescribePodIdentityAssociation': arn('podidentityassociation', 'prod/*'),
      'sts:AssumeRole': ROLE_ARN,
      'cloudformation:DescribeStacks': { Ref: 'AWS::StackId' },
      'lambda:InvokeFunction': { 'Fn::GetAtt': [t.id(FUNCTION), 'Arn'] },
      'logs:CreateLogStream': logs,
      'logs:PutLogEvents': logs,
    });
    assert.equal(t.props(t.ofType('AWS::IAM::Role')[0]).ManagedPolicyArns, undefined);
    assert(t.ofType('AWS::IAM::Policy').every((policy) => t.waitsFor('Gate', policy)));
  });

  for (const stabilization of [true, false]) {
    it(`gets the stack's tags and permissions boundary (aspect stabilization ${stabilization})`, () => {
      const app = newApp({ '@aws-cdk/core:aspectStabilization': stabilization });
      const stack = new Stack(app, 'Stack', { permissionsBoundary: PermissionsBoundary.fromName('boundary') });
      gate(stack, importedCluster(stack));
      Tags.of(app).add('team', 'platform');
      const t = synth(stack);
      assert.deepEqual(t.props(FUNCTION).Tags, [{ Key: 'team', Value: 'platform' }]);
      assert.match(JSON.stringify(t.props(t.ofType('AWS::IAM::Role')[0]).PermissionsBoundary), /boundary/);
    });
  }
});

describe('access', () => {
  it('is a line in aws-auth by default on aws-eks, behind the policy that confines it', () => {
    const stack = newStack();
    gate(stack, v1Cluster(stack));
    const t = synth(stack);
    const group = t.objects(RBAC).at(-1).subjects[0].name;
    assert.match(JSON.stringify(t.props('ClusterAwsAuthmanifest').Manifest), new RegExp(`EksGate\\w+Role.*${group}`));
    assert(t.waitsFor('Gate', 'ClusterAwsAuthmanifest') && t.waitsFor('Gate', RBAC) && t.waitsFor(RBAC, DRY_RUN_ONLY));
    assert.deepEqual(t.ofType('AWS::EKS::AccessEntry'), []);
  });

  const withEntries = {
    'aws-eks with API': (stack: Stack) =>
      gate(stack, v1Cluster(stack, { authenticationMode: v1.AuthenticationMode.API })),
    'aws-eks-v2': (stack: Stack) => gate(stack, v2Cluster(stack)),
    'an import into aws-eks-v2': (stack: Stack) => gate(stack, importedCluster(stack)),
    'an import into aws-eks': (stack: Stack) => gate(stack, importV1(stack), { access: GateAccess.ACCESS_ENTRY }),
  };
  for (const [name, create] of Object.entries(withEntries)) {
    it(`is an access entry with a group and no policy on ${name}`, () => {
      const stack = newStack();
      create(stack);
      const t = synth(stack);
      const entry = t.id(/^EksGate.*AccessEntry/);
      assert.deepEqual(t.props(entry).KubernetesGroups, [t.objects(RBAC).at(-1).subjects[0].name]);
      assert.equal(t.props(entry).AccessPolicies, undefined);
      assert(t.waitsFor('Gate', entry) && t.waitsFor('Gate', RBAC));
    });
  }

  it('goes in before the chart, whose webhooks might refuse it', () => {
    const { stack, chart } = fixture();
    EksGate.after(chart('kyverno'));
    assert(synth(stack).waitsFor('kyverno', RBAC));
  });

  it('to a Secret comes after whatever makes its namespace', () => {
    const { stack, cluster, chart } = fixture();
    const checks = [Check.serviceAccount({ namespace: 'ci', name: 'robot', tokenSecret: 'token' })];
    gate(stack, cluster, { checks }).node.addDependency(chart('ci'));
    const t = synth(stack);
    assert(t.waitsFor(/^GateSecrets/, 'ci') && t.waitsFor('Gate', /^GateSecrets/));
  });

  it('for delete checks goes only when their gate has gone', () => {
    const { stack, cluster } = fixture();
    const absent = Check.resource({ apiVersion: 'karpenter.sh/v1', kind: 'NodeClaim', selector: 'a', absent: true });
    gate(stack, cluster, { deleteChecks: [absent] });
    const t = synth(stack);
    assert.match(t.props('GateRbac').Manifest, /nodeclaims/);
    assert(t.waitsFor('Gate', 'GateRbac') && t.waitsFor('GateRbac', DRY_RUN_ONLY));
  });

  it('to an object whose name another gate holds back makes no cycle', () => {
    const { stack, cluster } = fixture();
    const queue = new aws_sqs.Queue(stack, 'Queue');
    queue.node.addDependency(gate(stack, cluster));
    gate(
      stack,
      cluster,
      { checks: [Check.resource({ apiVersion: 'v1', kind: 'ConfigMap', name: queue.queueName })] },
      'Second',
    );
    const t = synth(stack);
    assert(t.waitsFor('Second', 'SecondRbac') && t.waitsFor('SecondRbac', 'Queue'));
  });

  it('covers each plural that a custom kind may have', () => {
    const { stack, cluster } = fixture();
    const kinds = [
      object('a.io/v1', 'Redis'),
      object('a.io/v1', 'Index'),
      object('constraints.gatekeeper.sh/v1', 'K8sLimit'),
    ];
    const geese = Check.resource({ apiVersion: 'a.io/v1', kind: 'Goose', plural: 'geese', name: 'a' });
    gate(stack, cluster, { checks: [Check.objects(kinds), geese] });
    const granted = synth(stack)
      .objects(RBAC)[0]
      .rules.flatMap((rule: any) => rule.resources);
    assert.deepEqual(
      ['redis', 'redises', 'indexes', 'indices', 'k8slimit', 'geese'].filter((it) => !granted.includes(it)),
      [],
    );
  });

  it('is left to the owner of an existing role', () => {
    const { stack, cluster } = fixture();
    gate(stack, cluster, { role: iam.Role.fromRoleArn(stack, 'Role', ROLE_ARN, { mutable: false }) });
    const t = synth(stack);
    assert.equal(t.props(FUNCTION).Role, ROLE_ARN);
    const types = Object.values(t.resources).map((resource) => resource.Type);
    assert.deepEqual(types.sort(), ['AWS::Lambda::Function', 'AWS::Logs::LogGroup', 'Custom::EksGate']);
  });

  it('can be RBAC alone, for a role of another stack that is mapped by hand', () => {
    const { app, stack, cluster } = fixture();
    const role = new iam.Role(new Stack(app, 'Roles'), 'Role', {
      assumedBy: new iam.ServicePrincipal('lambda.amazonaws.com'),
    });
    gate(stack, cluster, { role, access: GateAccess.RBAC_ONLY, kubernetesGroup: 'gates' });
    const t = synth(stack);
    assert.equal(t.objects(RBAC).at(-1).subjects[0].name, 'gates');
    assert('eks:DescribeCluster' in permissions(t));
    assert.deepEqual(t.ofType('AWS::EKS::AccessEntry'), []);
  });
});

describe('across stacks', () => {
  const modules = { 'aws-eks': [v1Cluster, v1], 'aws-eks-v2': [v2Cluster, v2] } as Record<string, any>;
  for (const [name, [create, eks]] of Object.entries(modules)) {
    it(`each side gets its own gate, function and RBAC (${name})`, () => {
      const platform = newStack();
      const cluster = create(platform);
      const eso = cluster.addHelmChart('Eso', { chart: 'eso' });
      const apps = new Stack(platform.node.root, 'Apps');
      const spec = { vpc: cluster.vpc.vpcId };
      EksGate.after(eso).before(new eks.KubernetesManifest(apps, 'Store', { cluster, manifest: [store({ spec })] }));

      const [first, second] = [synth(platform), synth(apps)];
      assert.deepEqual([platform.dependencies, apps.dependencies], [[], [platform]]);
      assert.deepEqual(first.props(first.gates[0]).Checks[0].ProbeResources, ['secretstores.external-secrets.io']);
      assert.match(JSON.stringify(second.props('EksGateStoreAdmitted').Checks), /"Fn::ImportValue":"Stack:.*Vpc/);
      assert(second.waitsFor('Store', FUNCTION) && second.waitsFor('Store', RBAC));
      assert.notEqual(first.objects(RBAC)[0].metadata.name, second.objects(RBAC)[0].metadata.name);
      if (name === 'aws-eks') {
        const group = second.objects(RBAC).at(-1).subjects[0].name;
        assert(JSON.stringify(first.props('ClusterAwsAuthmanifest').Manifest).includes(group));
      }
    });

    it(`a nested stack is guarded too (${name})`, () => {
      const stack = newStack();
      const cluster = create(stack);
      const nested = new NestedStack(stack, 'Nested');
      const consumer = new eks.KubernetesManifest(nested, 'Store', { cluster, manifest: [store()] });
      consumer.node.addDependency(cluster.addHelmChart('Eso', { chart: 'eso' }));
      EksGate.guard(cluster);

      const t = synth(stack);
      assert(t.waitsFor(/^NestedNestedStack/, name === 'aws-eks' ? 'ClusterAwsAuthmanifest' : 'ClusterchartEso'));
      assert(nested.node.findAll().some((it) => 'cfnResourceType' in it && it.cfnResourceType === 'Custom::EksGate'));
    });
  }
});

describe('the network', () => {
  const privateClusters = {
    'aws-eks': (stack: Stack, vpc: ec2.IVpc) => v1Cluster(stack, { vpc, endpointAccess: v1.EndpointAccess.PRIVATE }),
    'aws-eks-v2': (stack: Stack, vpc: ec2.IVpc) => v2Cluster(stack, { vpc, endpointAccess: v2.EndpointAccess.PRIVATE }),
  };
  for (const [name, create] of Object.entries(privateClusters)) {
    it(`is kubectl's, and outlasts the function (${name})`, () => {
      const stack = newStack();
      const vpc = new ec2.Vpc(stack, 'Vpc', { maxAzs: 2 });
      gate(stack, create(stack, vpc));
      new ec2.GatewayVpcEndpoint(stack, 'S3', { vpc, service: ec2.GatewayVpcEndpointAwsService.S3 });
      const sts = new ec2.InterfaceVpcEndpoint(stack, 'Sts', { vpc, service: ec2.InterfaceVpcEndpointAwsService.STS });
      sts.connections.allowDefaultPortFrom(ec2.SecurityGroup.fromSecurityGroupId(stack, 'Peer', 'sg-1'));
      const { routeTableId } = vpc.privateSubnets[0].routeTable;
      new ec2.CfnRoute(stack, 'Transit', {
        routeTableId,
        destinationCidrBlock: '10.1.0.0/16',
        transitGatewayId: 'tgw-1',
      });

      const t = synth(stack);
      const { SubnetIds, SecurityGroupIds } = t.props(FUNCTION).VpcConfig;
      assert.deepEqual(SubnetIds, stack.resolve(vpc.privateSubnets.map((subnet) => subnet.subnetId)));
      assert.deepEqual(
        SecurityGroupIds.map((it: any) => it['Fn::GetAtt'][1]),
        ['ClusterSecurityGroupId'],
      );
      const paths = ['Route', 'NatGateway', 'VPCEndpoint', 'SecurityGroupIngress', 'SubnetRouteTableAssociation'];
      for (const ids of paths.map((type) => t.ofType(`AWS::EC2::${type}`))) {
        assert(ids.length > 0);
        assert.deepEqual(
          ids.filter((id) => !t.waitsFor(FUNCTION, id)),
          [],
        );
      }
      assert.equal(permissions(t)['ec2:CreateNetworkInterface'], '*');
    });
  }

  it("is an imported cluster's kubectl's, or what is passed, or none", () => {
    const vpcConfig = (props: (stack: Stack, vpc: ec2.IVpc) => Partial<EksGateProps>) => {
      const stack = newStack();
      const vpc = ec2.Vpc.fromVpcAttributes(stack, 'Vpc', {
        vpcId: 'vpc-1',
        availabilityZones: ['a'],
        privateSubnetIds: ['subnet-2'],
      });
      const cluster = importV1(stack, { vpc, kubectlPrivateSubnetIds: ['subnet-1'], kubectlSecurityGroupId: 'sg-1' });
      gate(stack, cluster, { access: GateAccess.ACCESS_ENTRY, ...props(stack, vpc) });
      return synth(stack).props(FUNCTION).VpcConfig;
    };
    assert.deepEqual(
      vpcConfig(() => ({})),
      { SubnetIds: ['subnet-1'], SecurityGroupIds: ['sg-1'] },
    );
    const own = vpcConfig((stack, vpc) => ({
      vpcSubnets: { subnets: vpc.privateSubnets },
      securityGroups: [ec2.SecurityGroup.fromSecurityGroupId(stack, 'Own', 'sg-2')],
    }));
    assert.deepEqual(own, { SubnetIds: ['subnet-2'], SecurityGroupIds: ['sg-2'] });
    assert.equal(
      vpcConfig(() => ({ placeInVpc: false })),
      undefined,
    );
  });

  it('draws a warning when isolated subnets lack an endpoint', () => {
    const stack = newStack();
    const subnetType = ec2.SubnetType.PRIVATE_ISOLATED;
    const vpc = new ec2.Vpc(stack, 'Vpc', { subnetConfiguration: [{ name: 'Isolated', subnetType }] });
    vpc.addInterfaceEndpoint('Eks', { service: ec2.InterfaceVpcEndpointAwsService.EKS });
    gate(stack, v2Cluster(stack, { vpc, vpcSubnets: [{ subnetType }] }));
    assert.match(synth(stack).warnings.join(), /no endpoint for s3\./);
  });
});

describe('what cannot work is refused at synth', () => {
  const role = (stack: Stack) => iam.Role.fromRoleArn(stack, 'Role', ROLE_ARN);
  const imported = (props: (stack: Stack) => Partial<EksGateProps>) => (stack: Stack) =>
    gate(stack, importedCluster(stack), props(stack));
  const elsewhere = (env: object) => (stack: Stack) => {
    const [own, far] = [{ account: '111122223333', region: 'us-east-1' }, env].map(
      (it, index) =>
        new Stack(stack.node.root, `Env${index}`, { env: { account: '111122223333', region: 'us-east-1', ...it } }),
    );
    gate(own, importedCluster(far));
  };
  const cases: [string, (stack: Stack) => unknown, RegExp][] = [
    [
      'an unknown authentication mode',
      (stack) => gate(stack, importV1(stack)),
      /Pass `access: GateAccess.ACCESS_ENTRY`/,
    ],
    [
      'no kubectl',
      (stack) => gate(stack, v2Cluster(stack, { kubectlProviderOptions: undefined })),
      /`kubectlProviderOptions`.*`role`/,
    ],
    [
      'an access entry under CONFIG_MAP',
      (stack) => gate(stack, v1Cluster(stack), { access: GateAccess.ACCESS_ENTRY }),
      /CONFIG_MAP mode/,
    ],
    [
      "someone else's aws-auth",
      imported(() => ({ access: GateAccess.AWS_AUTH })),
      /does not write the cluster's aws-auth/,
    ],
    ['a new role with no way in', imported(() => ({ access: GateAccess.NONE })), /Pass a `role`/],
    [
      'RBAC for no group',
      imported((stack) => ({ role: role(stack), access: GateAccess.RBAC_ONLY })),
      /needs the `kubernetesGroup`/,
    ],
    [
      'confining a system group',
      imported(() => ({ kubernetesGroup: 'system:masters' })),
      /cannot be a `system:` group/,
    ],
    [
      'Kubernetes 1.29',
      (stack) => gate(stack, v1Cluster(stack, { version: v1.KubernetesVersion.V1_29 })),
      /needs Kubernetes 1.30/,
    ],
    ['an unknown VPC', imported(() => ({ placeInVpc: true })), /Pass `vpc`/],
    ['an unknown security group', imported((stack) => ({ vpc: new ec2.Vpc(stack, 'Vpc') })), /pass `securityGroups`/],
    [
      'public subnets',
      (stack) => gate(stack, v2Cluster(stack), { vpcSubnets: { subnetType: ec2.SubnetType.PUBLIC } }),
      /Pass private `vpcSubnets`/,
    ],
    [
      'a private endpoint from outside',
      (stack) => gate(stack, v1Cluster(stack, { endpointAccess: v1.EndpointAccess.PRIVATE }), { placeInVpc: false }),
      /must run in its VPC/,
    ],
    ['another account', elsewhere({ account: '444455556666' }), /Pass `assumeRole`/],
    ['another Region', elsewhere({ region: 'eu-west-1' }), /is in eu-west-1. Pass that as `region`/],
    ['a managed runtime', imported(() => ({ runtime: lambda.Runtime.NODEJS_22_X })), /must be PROVIDED_AL2/],
    [
      'an architecture with no build',
      imported(() => ({ architecture: lambda.Architecture.custom('riscv') })),
      /no function for riscv.*`code`/,
    ],
    [
      'two access entries for one role',
      (stack) => {
        for (const scope of [stack, new Stack(stack.node.root, 'Other')]) {
          gate(scope, importedCluster(scope), { role: role(scope), access: GateAccess.ACCESS_ENTRY });
        }
      },
      /Stack and Other would both let the same `role`.*RBAC_ONLY/,
    ],
    [
      'two settings for one function',
      (stack) => {
        const cluster = importedCluster(stack);
        gate(stack, cluster, { runtime: lambda.Runtime.PROVIDED_AL2 });
        gate(stack, cluster, { runtime: lambda.Runtime.PROVIDED_AL2023 }, 'Second');
      },
      /Stack\/Gate and Stack\/Second share a function but differ in `runtime`/,
    ],
  ];
  for (const [name, build, message] of cases) {
    it(name, () => {
      const stack = newStack();
      build(stack);
      assert.throws(() => synth(stack), message);
    });
  }
});

function importV1(stack: Stack, attributes: Partial<v1.ClusterAttributes> = {}) {
  const kubectl = { kubectlRoleArn: ROLE_ARN, awscliLayer: layer(stack, 'Cli') };
  return v1.Cluster.fromClusterAttributes(stack, 'Cluster', { clusterName: 'prod', ...kubectl, ...attributes });
}
