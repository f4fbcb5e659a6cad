import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { aws_eks_v2 as eks, aws_sqs } from 'aws-cdk-lib';
import { EksGate } from 'cdk-eks-gate';
import { type Synthesized, after, fixture, object, store, synth } from './support';

const admissions = (t: Synthesized) => t.gates.filter((id) => t.props(id).Checks[0].Type === 'Manifest');
const gateOf = (t: Synthesized, manifest: string) => t.needs(manifest).filter((id) => admissions(t).includes(id))[0];

describe('25 charts with 200 manifests', () => {
  function build(guard: boolean, replicas = 1) {
    const { stack, cluster, chart, manifest } = fixture();
    for (let index = 0; index < 25; index++) {
      const values = { replicas: index === 3 ? replicas : 1 };
      const operator = chart(index === 0 ? 'aws-load-balancer-controller' : `chart${index}`, { values });
      for (let each = 0; each < 8; each++) {
        after(manifest(`M${index}x${each}`, store({ metadata: { name: `store-${index}-${each}` } })), operator);
      }
    }
    if (guard) {
      EksGate.guard(cluster);
    }
    return synth(stack);
  }
  const t = build(true);

  it('gain at most 50 resources, and a report of a few lines', (context) => {
    const gained = Object.keys(t.resources).length - Object.keys(build(false).resources).length;
    context.diagnostic(`${gained} resources were added`);
    assert(gained <= 50, String(gained));
    assert.equal(admissions(t).flatMap((id) => JSON.parse(t.props(id).Checks[0].Manifest).items).length, 200);
    assert(t.said('info')[0].split('\n').length <= 10);
  });

  it("run no Manifest gate when a chart's values change", () => {
    const changed = build(true, 2);
    assert.notDeepEqual(changed.props('chart3'), t.props('chart3'));
    assert.deepEqual(
      admissions(t).map((id) => changed.props(id)),
      admissions(t).map((id) => t.props(id)),
    );
  });
});

describe('manifests share a gate', () => {
  it('though each refers to a resource of its own', () => {
    const { stack, cluster, chart, manifest } = fixture();
    const eso = chart('eso');
    for (const id of ['A', 'B']) {
      after(manifest(id, store({ spec: new aws_sqs.Queue(stack, `Queue${id}`).queueUrl })), eso);
    }
    EksGate.guard(cluster);
    const t = synth(stack);
    assert.equal(t.gates.length, 1);
    assert(['A', 'B'].every((id) => t.waitsFor(id, t.gates[0]) && t.waitsFor(t.gates[0], `Queue${id}`)));
  });

  it('unless one may need, without saying so, what the other brings or holds up', () => {
    const { stack, cluster, chart, manifest } = fixture();
    const eso = chart('eso');
    const on = (id: string, it: object) => after(manifest(id, it), eso);
    on('Plain', store());
    on('Tenant', store({ metadata: { name: 'a', namespace: 'sample' } }));
    on('Namespace', object('v1', 'Namespace'));
    on('Pool', object('karpenter.sh/v1', 'NodePool'));
    after(new eks.HelmChart(stack, 'Crds', { cluster, chart: 'crds' }), on('Settings', object('v1', 'ConfigMap')));
    EksGate.guard(cluster);
    const t = synth(stack);
    assert.equal(gateOf(t, 'Plain'), gateOf(t, 'Tenant'));
    assert.equal(new Set(['Plain', 'Namespace', 'Pool', 'Settings'].map((id) => gateOf(t, id))).size, 4);
  });

  it('as far as one check holds', () => {
    const { stack, cluster, chart, manifest } = fixture();
    const eso = chart('eso');
    ['A', 'B', 'C'].forEach((id) => after(manifest(id, store({ spec: 'x'.repeat(90_000) })), eso));
    EksGate.guard(cluster);
    assert.equal(synth(stack).gates.length, 2);
  });
});
