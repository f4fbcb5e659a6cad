import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import {
  Stack,
  aws_ec2 as ec2,
  aws_eks as v1,
  aws_eks_v2 as v2,
  aws_iam as iam,
  aws_lambda as lambda,
} from 'aws-cdk-lib';
import { type EksGateProps, GateAccess } from 'cdk-eks-gate';
import { LEAST, ROLE_ARN, gate, importV1, newStack } from './plain-gate';
import { importedCluster, synth, v1Cluster, v2Cluster } from './support';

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
      'an import with no kubectl',
      (stack) => gate(stack, importV1(stack, { kubectlRoleArn: undefined })),
      /Import it with `kubectlRoleArn` or `kubectlProvider`. Or pass a `role`/,
    ],
    [
      "an imported provider without its handler's role",
      (stack) => {
        const kubectlProvider = v2.KubectlProvider.fromKubectlProviderAttributes(stack, 'P', { serviceToken: 'arn' });
        gate(stack, v2.Cluster.fromClusterAttributes(stack, 'Cluster', { clusterName: 'prod', kubectlProvider }));
      },
      /`role` to `KubectlProvider.fromKubectlProviderAttributes`. Or pass `access: GateAccess.ACCESS_ENTRY`/,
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
    ['a new role with no way in', imported(() => ({ access: GateAccess.NONE })), /Pass a `role`/],
    [
      'RBAC for no group',
      imported((stack) => ({ role: role(stack), access: GateAccess.RBAC_ONLY })),
      /needs the `kubernetesGroup`/,
    ],
    [
      'confining a system group',
      imported(() => ({ ...LEAST, kubernetesGroup: 'system:masters' })),
      /cannot be a `system:` group/,
    ],
    [
      'Kubernetes 1.29',
      (stack) => gate(stack, v2Cluster(stack, { version: v2.KubernetesVersion.of('1.29') }), LEAST),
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
    [
      'access to another Region',
      (stack) => {
        const own = new Stack(stack.node.root, 'Own', { env: { region: 'us-east-1' } });
        gate(own, importedCluster(own), { region: 'eu-west-1' });
      },
      /a stack in us-east-1 cannot let the gate into a cluster in eu-west-1/,
    ],
    [
      'a role that was read and then replaced',
      (stack) => {
        const cluster = importedCluster(stack);
        assert(gate(stack, cluster).role);
        gate(stack, cluster, { role: role(stack) }, 'Second');
      },
      /read before a later gate changed it/,
    ],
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
