import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { Aspects, type Stack, aws_eks as eks, aws_iam as iam } from 'aws-cdk-lib';
import { EksGate, GateAccess } from 'cdk-eks-gate';
import { gate, newStack } from './plain-gate';
import { after, store, synth, v1Cluster } from './support';

const MAP = 'ClusterAwsAuthmanifest';
const NODES = { username: 'system:node:{{EC2PrivateDNSName}}', groups: ['system:bootstrappers', 'system:nodes'] };

function newRole(stack: Stack, id: string, path?: string) {
  return new iam.Role(stack, id, { assumedBy: new iam.ServicePrincipal('ec2.amazonaws.com'), path });
}

/** A guarded cluster whose node group is an L1, so that EKS and not CDK maps its role. */
function withOwnNodes(props: Partial<eks.ClusterProps> = {}, roleArn?: string) {
  const stack = newStack();
  const cluster = v1Cluster(stack, { defaultCapacity: 0, ...props });
  const role = roleArn ? iam.Role.fromRoleArn(stack, 'NodeRole', roleArn) : newRole(stack, 'NodeRole');
  new eks.CfnNodegroup(stack, 'Nodes', { clusterName: cluster.clusterName, nodeRole: role.roleArn, subnets: ['a'] });
  after(cluster.addManifest('Store', store()), cluster.addHelmChart('Eso', { chart: 'eso' }));
  EksGate.guard(cluster);
  return { stack, cluster, role };
}

describe('aws-auth', () => {
  it('is never made, since that would overwrite the one of EKS', () => {
    assert.throws(
      () => synth(withOwnNodes().stack),
      /drop the lines that EKS wrote for Stack\/Nodes[^]*addRoleMapping[^]*API_AND_CONFIG_MAP[^]*deploy 1 before 2/,
    );
    const stack = newStack();
    gate(stack, v1Cluster(stack, { defaultCapacity: 0 }));
    assert.throws(() => synth(stack), /would overwrite the cluster's aws-auth/);
  });

  it("is not changed while it lacks a node group's or a Fargate profile's role", () => {
    assert.throws(() => synth(withOwnNodes({ defaultCapacity: 1 }).stack), /lines that EKS wrote for Stack\/Nodes\./);

    const stack = newStack();
    gate(stack, v1Cluster(stack, { clusterName: 'prod' }));
    const podExecutionRoleArn = newRole(stack, 'Pods').roleArn;
    new eks.CfnFargateProfile(stack, 'Profile', { clusterName: 'prod', podExecutionRoleArn, selectors: [] });
    assert.throws(() => synth(stack), /lines that EKS wrote for Stack\/Profile\./);
  });

  for (const arn of [undefined, 'arn:aws:iam::111122223333:role/nodes']) {
    it(`is retained under its old id once the app lists every role (${arn ?? 'a role of the app'})`, () => {
      const { stack, cluster, role } = withOwnNodes({}, arn);
      cluster.awsAuth.addRoleMapping(role, NODES);
      const t = synth(stack);
      assert.equal(t.id(MAP), 'ClusterAwsAuthmanifestFE51F8AE');
      assert.equal(t.resources[t.id(MAP)].DeletionPolicy, 'Retain');
      assert.match(JSON.stringify(t.props(MAP).Manifest), /system:nodes.*eks-gate-stack/);
    });
  }

  it('is left alone where there are access entries', () => {
    const t = synth(withOwnNodes({ authenticationMode: eks.AuthenticationMode.API_AND_CONFIG_MAP }).stack);
    assert.equal(t.gates.length, 1);
    assert.doesNotMatch(JSON.stringify(t.template), /aws-auth/);
  });

  it('is not made for a gate that was only inferred, and the app still synthesizes', () => {
    const stack = newStack();
    const cluster = v1Cluster(stack, { defaultCapacity: 0 });
    cluster.addHelmChart('Karpenter', { chart: 'karpenter' });
    EksGate.guard(cluster);
    const t = synth(stack);
    assert.doesNotMatch(JSON.stringify(t.template), /aws-auth/);
    assert.match(t.warnings.join(), /It has no gate, because letting the gate in would overwrite/);
  });

  it('stops the synthesis where an earlier release made it for the load balancer controller', () => {
    const stack = newStack();
    const cluster = v1Cluster(stack, { defaultCapacity: 0 });
    cluster.addHelmChart('Controller', { chart: 'aws-load-balancer-controller' });
    cluster.addHelmChart('Shop', { chart: 'shop' });
    EksGate.guard(cluster);
    assert.throws(() => synth(stack), /Otherwise CloudFormation deletes aws-auth/);
  });

  it('names a role without its path', () => {
    const line = (roleOf: (stack: Stack) => iam.IRole | undefined) => {
      const stack = newStack();
      gate(stack, v1Cluster(stack), { role: roleOf(stack), access: GateAccess.AWS_AUTH });
      return JSON.stringify(synth(stack).props(MAP).Manifest);
    };
    assert.match(
      line((stack) => newRole(stack, 'Gates', '/team/')),
      /:role\/",\{"Ref":"Gates/,
    );
    assert.match(
      line((stack) => iam.Role.fromRoleArn(stack, 'Gates', 'arn:aws:iam::1:role/a/b/gates')),
      /:role\/gates/,
    );
    const byAspect = line((stack) => {
      Aspects.of(stack).add({ visit: (it) => it instanceof iam.CfnRole && (it.path = '/team/') });
      return undefined;
    });
    assert.match(byAspect, /:role\/",\{"Ref":"EksGate/);
  });
});
