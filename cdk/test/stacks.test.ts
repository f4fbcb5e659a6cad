import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { CfnOutput, Fn, Stack, aws_eks as v1, aws_eks_v2 as v2 } from 'aws-cdk-lib';
import { EksGate } from 'cdk-eks-gate';
import { ROLE_ARN, importV1, newStack } from './plain-gate';
import { after, deployment, importedCluster, newApp, object, store, synth, v1Cluster, v2Cluster } from './support';

const associate = (scope: Stack, clusterName: string) =>
  new v1.CfnPodIdentityAssociation(scope, 'Association', {
    clusterName,
    namespace: 'default',
    serviceAccount: 'worker',
    roleArn: ROLE_ARN,
  });

describe('one cluster', () => {
  it('is what an association names by its literal name', () => {
    const stack = newStack();
    const cluster = v2Cluster(stack, { clusterName: 'prod' });
    after(cluster.addManifest('Worker', deployment('worker')), associate(stack, 'prod'));
    EksGate.guard(cluster);
    const t = synth(stack);
    assert(t.waitsFor('ClustermanifestWorker', 'EksGateAssociationReady'));
    assert(t.waitsFor('Association', t.ofType('AWS::EKS::Cluster')[0]));
  });

  it('is found by `after` too', () => {
    const stack = newStack();
    v2Cluster(stack, { clusterName: 'prod' });
    EksGate.after(associate(stack, 'prod'));
    assert.equal(synth(stack).gates.length, 1);
  });

  for (const name of ['prod', Fn.importValue('ClusterName')]) {
    it(`is what a second stack names by ${name === 'prod' ? 'that literal' : 'its export'}`, () => {
      const platform = newStack();
      const cluster = v2Cluster(platform, { clusterName: 'prod' });
      new CfnOutput(platform, 'Name', { value: cluster.clusterName, exportName: 'ClusterName' });
      cluster.addHelmChart('Eso', { chart: 'eso' });
      const apps = new Stack(platform.node.root, 'Apps');
      importedCluster(apps, 'Cluster', name).addManifest('Store', store());
      EksGate.guard(cluster);
      assert(synth(apps).waitsFor('ClustermanifestStore', 'EksGateClustermanifestStoreAdmitted'));
      assert.deepEqual(apps.dependencies, [platform]);
    });
  }

  it("is what two stacks import from another app's export", () => {
    const app = newApp();
    const [first, second] = ['First', 'Second'].map((id) =>
      importedCluster(new Stack(app, id), 'Cluster', Fn.importValue('ClusterName')),
    );
    after(second.addManifest('Store', store()), first.addHelmChart('Eso', { chart: 'eso' }));
    EksGate.guard(first);
    assert.throws(() => EksGate.guard(second), /already guarded/);
    assert.equal(synth(second.stack).gates.length, 1);
  });

  it('is not two that CloudFormation names, though their logical ids are alike', () => {
    for (const create of [v1Cluster, v2Cluster]) {
      const app = newApp();
      const clusters = ['First', 'Second'].map((id) => create(new Stack(app, id)));
      clusters.forEach((cluster) => EksGate.guard(cluster));
      after(clusters[1].addManifest('Store', store()), clusters[0].addHelmChart('Eso', { chart: 'eso' }));
      assert.deepEqual(synth(clusters[1].stack).gates, []);
    }
  });

  it('is not two of one name in different accounts or Regions', () => {
    const app = newApp();
    const environments = [
      { account: '111122223333', region: 'us-east-1' },
      { account: '444455556666', region: 'us-east-1' },
      { account: '111122223333', region: 'eu-west-1' },
    ];
    const stacks = environments.map((env, index) => {
      const cluster = importedCluster(new Stack(app, `Stack${index}`, { env }), 'Cluster', 'platform');
      cluster.addHelmChart('Controller', { chart: 'aws-load-balancer-controller' });
      cluster.addManifest('Service', object('v1', 'Service'));
      EksGate.guard(cluster);
      return cluster.stack;
    });
    for (const stack of stacks) {
      assert.equal(synth(stack).gates.length, 2);
      assert.deepEqual(stack.dependencies, []);
    }
  });
});

describe('a guess', () => {
  it("never puts the cluster's stack after one that spells its name", () => {
    const platform = newStack();
    const cluster = v2Cluster(platform, { clusterName: 'prod' });
    cluster.addManifest('Worker', deployment('worker'));
    associate(new Stack(platform.node.root, 'Identities'), 'prod');
    EksGate.guard(cluster);
    assert.match(synth(platform).warnings.join(), /eks-gate:accountUnordered/);
    assert.deepEqual(platform.dependencies, []);
  });

  it('never puts a stack after one that imports from it', () => {
    const first = newStack();
    const cluster = importedCluster(first);
    cluster.addManifest('Worker', deployment('worker'));
    new CfnOutput(first, 'Role', { value: ROLE_ARN, exportName: 'Role' });
    associate(new Stack(first.node.root, 'Second'), 'prod').roleArn = Fn.importValue('Role');
    EksGate.guard(cluster);
    assert.deepEqual([synth(first).gates, first.dependencies], [[], []]);
  });

  it('does not stop the synthesis of an app whose gates would have no way in', () => {
    const stack = newStack();
    const cluster = importV1(stack, { kubectlRoleArn: undefined });
    for (const addonName of ['adot', 'cert-manager']) {
      new v1.CfnAddon(stack, addonName, { clusterName: 'prod', addonName });
    }
    EksGate.guard(cluster);
    assert.match(synth(stack).warnings.join(), /It has no gate, because.*`kubectlRoleArn`/);
  });
});

describe("editing a later stack leaves the first one's exports alone", () => {
  const modules = { 'aws-eks': [v1Cluster, v1], 'aws-eks-v2': [v2Cluster, v2] } as Record<string, any>;
  for (const [name, [create, eks]] of Object.entries(modules)) {
    const build = (...objects: object[]) => {
      const platform = newStack();
      const cluster = create(platform);
      cluster.addHelmChart('Eso', { chart: 'eso' });
      const apps = new Stack(platform.node.root, 'Apps');
      apps.addDependency(platform);
      objects.forEach((it, index) => new eks.KubernetesManifest(apps, `M${index}`, { cluster, manifest: [it] }));
      EksGate.guard(cluster);
      return { platform: synth(platform), gates: synth(apps).gates.length };
    };

    it(`when its last gate goes, or its last manifest (${name})`, () => {
      const [gated, ...others] = [build(store()), build(object('v1', 'Secret')), build()];
      assert.equal(gated.gates, 1);
      assert(gated.platform.exports.length >= 5);
      for (const { platform, gates } of others) {
        assert.equal(gates, 0);
        assert.deepEqual(platform.template.Outputs, gated.platform.template.Outputs);
        assert.deepEqual(platform.resources, gated.platform.resources);
      }
    });
  }
});
