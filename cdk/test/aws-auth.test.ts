import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { type Stack, aws_eks as eks, aws_iam as iam } from 'aws-cdk-lib';
import { EksGate } from 'cdk-eks-gate';
import { gate, newStack } from './plain-gate';
import { after, cli, store, synth, v1Cluster } from './support';

const MAP = 'ClusterAwsAuthmanifest';
const NODES = { username: 'system:node:{{EC2PrivateDNSName}}', groups: ['system:bootstrappers', 'system:nodes'] };

function newRole(stack: Stack, id: string) {
  return new iam.Role(stack, id, { assumedBy: new iam.ServicePrincipal('ec2.amazonaws.com') });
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
  it('is not made, and what may have been deployed under its id is not deleted', () => {
    for (const authenticationMode of [undefined, eks.AuthenticationMode.API_AND_CONFIG_MAP]) {
      const t = synth(withOwnNodes({ authenticationMode }).stack);
      assert.doesNotMatch(JSON.stringify(t.template), /aws-auth/);
      assert.equal(t.id(MAP), 'ClusterAwsAuthmanifestFE51F8AE');
      assert.deepEqual(
        t.objects(MAP).map(({ kind }) => kind),
        ['SelfSubjectReview'],
      );
      assert.deepEqual([t.props(MAP).PruneLabel, t.resources[t.id(MAP)].DeletionPolicy], [undefined, 'Retain']);
      assert(t.waitsFor(MAP, 'ClustermanifestStore') && t.waitsFor(MAP, t.gates[0]));
    }
  });

  it('has no such stand-in where there can be no map', () => {
    const t = synth(withOwnNodes({ authenticationMode: eks.AuthenticationMode.API }).stack);
    assert.doesNotMatch(JSON.stringify(t.template), /AwsAuth/);
  });

  it("waits for a look at the live map while it lacks a node group's or a Fargate profile's role", () => {
    const stack = newStack();
    gate(stack, v1Cluster(stack, { clusterName: 'prod' }));
    const podExecutionRoleArn = newRole(stack, 'Pods').roleArn;
    new eks.CfnFargateProfile(stack, 'Profile', { clusterName: 'prod', podExecutionRoleArn, selectors: [] });

    for (const [t, victim] of [
      [synth(withOwnNodes({ defaultCapacity: 1 }).stack), 'Nodes'],
      [synth(stack), 'Profile'],
    ] as const) {
      const { Checks: checks } = t.props(/AwsAuthIsComplete/);
      assert(t.waitsFor(MAP, /AwsAuthIsComplete/));
      assert.match(checks[0].FailWhen, new RegExp(`EKS wrote for Stack/${victim}\\. .*addRoleMapping`));
      assert.match(cli(['validate', '-'], { Checks: checks }), /valid/);
    }
  });

  for (const arn of [undefined, 'arn:aws:iam::111122223333:role/nodes']) {
    it(`waits for nothing once the app lists every role (${arn ?? 'a role of the app'})`, () => {
      const { stack, cluster, role } = withOwnNodes({}, arn);
      cluster.awsAuth.addRoleMapping(role, NODES);
      const t = synth(stack);
      assert(!t.gates.some((id) => t.waitsFor(MAP, id)));
      assert.doesNotMatch(JSON.stringify(t.props(MAP).Manifest), /eks-?gate/i);
    });
  }
});
