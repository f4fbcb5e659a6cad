// What the library reads of CDK beyond its public interface. If an upgrade breaks one of these, see src/private/template.ts.

import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { it } from 'node:test';
import { Stack, Tags, aws_eks, aws_eks_v2 } from 'aws-cdk-lib';
import { Check, EksGate } from 'cdk-eks-gate';
import { PACKAGE, newApp, store, synth, v1Cluster, v2Cluster } from './support';

const modules = { 'aws-eks': [v1Cluster, aws_eks], 'aws-eks-v2': [v2Cluster, aws_eks_v2] } as Record<string, any>;

for (const [name, [create, eks]] of Object.entries(modules)) {
  it(`a chart's release and namespace, and a manifest's objects, are what ${name} deploys`, () => {
    const stack = new Stack(newApp(), 'Stack');
    const cluster = create(stack);
    const chart = new eks.HelmChart(stack, 'Chart', { cluster, chart: 'unnamed' });
    const manifest = new eks.KubernetesManifest(stack, 'Manifest', { cluster, manifest: [store()] });
    new EksGate(stack, 'Gate', { cluster, checks: [Check.helmChart(chart), Check.manifest(manifest)] });

    const t = synth(stack);
    const [operator, admitted] = t.props('Gate').Checks;
    assert.deepEqual([operator.Release, operator.Namespace], [t.props('Chart').Release, 'default']);
    assert.deepEqual(JSON.parse(admitted.Manifest).items, t.objects('Manifest'));
  });

  it(`reading ${name} ahead of synthesis changes nothing but the order`, () => {
    const [without, guarded] = [false, true].map((guard) => {
      const stack = new Stack(newApp(), 'Stack');
      const cluster = create(stack, name === 'aws-eks' ? { authenticationMode: eks.AuthenticationMode.API } : {});
      if (guard) {
        EksGate.guard(cluster);
      }
      cluster.addFargateProfile('Profile', { selectors: [{ namespace: 'eso' }] });
      cluster.addManifest('Store', store()).node.addDependency(cluster.addHelmChart('Eso', { chart: 'eso' }));
      Tags.of(stack).add('team', 'platform');
      const own = Object.entries(synth(stack).resources).filter(([id]) => !id.startsWith('EksGate'));
      return own.map(([id, resource]) => [id, resource.Properties]);
    });
    assert.deepEqual(guarded, without);
  });
}

it('these tests run on an end of the peer range', () => {
  const read = (folder: string) => JSON.parse(readFileSync(join(PACKAGE, folder, 'package.json'), 'utf8'));
  const isNewest = Object.keys(require.cache).some((file) => file.endsWith('newest-cdk.js'));
  const wanted = isNewest ? read('test/newest').dependencies : read('.').peerDependencies;
  assert.equal((Stack as any)[Symbol.for('jsii.rtti')].version, wanted['aws-cdk-lib'].replace('^', ''));
});

it('no file of the library imports itself by way of others', () => {
  const importsOf = (file: string) =>
    [...readFileSync(file, 'utf8').matchAll(/from '(\.[^']*)'/g)]
      .map(([, path]) => join(dirname(file), path))
      .map((path) => (existsSync(`${path}.ts`) ? `${path}.ts` : join(path, 'index.ts')));
  const done = new Set<string>();
  const visit = (file: string, path: string[]) => {
    assert(!path.includes(file), [...path, file].join(' -> '));
    if (!done.has(file)) {
      importsOf(file).forEach((next) => visit(next, [...path, file]));
      done.add(file);
    }
  };
  visit(join(PACKAGE, 'src', 'index.ts'), []);
  assert(done.size > 20);
});
