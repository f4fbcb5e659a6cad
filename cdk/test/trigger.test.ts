import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { CfnCondition, CfnParameter, CfnResource, Fn, Stack, aws_eks_v2 as eks, aws_iam, aws_sqs } from 'aws-cdk-lib';
import { Check, EksGate } from 'cdk-eks-gate';
import { fixture, object, store, synth } from './support';

interface Variation {
  chart?: Partial<eks.HelmChartOptions>;
  override?: string;
  spec?: string;
  password?: string;
  unrelated?: string;
  trigger?: string;
}

describe('a gate runs again', () => {
  for (const form of ['plain', 'edges', 'guard']) {
    const properties = (variation: Variation) => {
      const { stack, cluster, chart, manifest } = fixture();
      if (variation.unrelated) {
        chart('unrelated', { version: new aws_sqs.Queue(stack, variation.unrelated).queueName });
      }
      const values = { url: new aws_sqs.Queue(stack, 'Queue').queueUrl };
      const eso = chart('eso', { version: '1', values, ...variation.chart });
      if (variation.override) {
        eso.node.findAll().find(CfnResource.isCfnResource)!.addPropertyOverride('Version', variation.override);
      }
      const secret = object('v1', 'Secret', { stringData: { password: variation.password } });
      const consumer = manifest('Store', secret, store({ spec: variation.spec }));
      consumer.node.addDependency(eso);
      const { trigger } = variation;
      if (form === 'plain') {
        consumer.node.addDependency(new EksGate(stack, 'Gate', { cluster, checks: [Check.helmChart(eso)], trigger }));
      } else if (form === 'edges') {
        EksGate.after(eso, { trigger }).before(consumer);
      } else {
        EksGate.guard(cluster);
      }
      const t = synth(stack);
      return t.gates.map((id) => JSON.stringify(t.props(id)));
    };

    it(`when what it checks or holds changes, and not otherwise (${form})`, () => {
      const base = properties({});
      assert(base.length > 0);
      assert.deepEqual(properties({ unrelated: 'Other' }), base);
      const kept = (change: Variation) => properties(change).filter((gate) => base.includes(gate));
      for (const change of [{ spec: 'new' }, { password: 'new' }]) {
        assert.deepEqual(kept(change), [], JSON.stringify(change));
      }
      // A manifest that did not change is not applied again, whatever a newer policy would say of it.
      const admissions = base.filter((gate) => gate.includes('"Type":"Manifest"'));
      for (const change of [{ chart: { version: '2' } }, { chart: { values: { replicas: 2 } } }, { override: '3' }]) {
        assert.deepEqual(kept(change), admissions, JSON.stringify(change));
      }
      assert.deepEqual(kept({ trigger: 'again' }), form === 'guard' ? base : []);
    });
  }

  it('when a value changes that is known only at deploy time', () => {
    const { stack, chart } = fixture();
    const version = new CfnParameter(stack, 'Version').valueAsString;
    const queue = new aws_sqs.Queue(stack, 'Queue');
    const large = new CfnCondition(stack, 'Large', { expression: Fn.conditionEquals(version, '2') });
    const size = Fn.conditionIf(large.logicalId, 'large', 'small').toString();
    EksGate.after(chart('eso', { version, values: { arn: `prefix-${queue.queueArn}`, size } }));

    const t = synth(stack);
    assert.deepEqual(t.props('EksGateesoReady').Trigger.Inputs, [
      { Ref: 'Version' },
      { 'Fn::GetAtt': [t.id('Queue'), 'Arn'] },
      { 'Fn::If': ['Large', 'true', 'false'] },
    ]);
  });

  it("but exports no value of another stack's chart, which could then never change", () => {
    const { app, stack, cluster, chart } = fixture();
    const eso = chart('eso', { version: new CfnParameter(stack, 'Version').valueAsString });
    const other = new Stack(app, 'Other');
    new EksGate(other, 'Gate', { cluster, checks: [Check.helmChart(eso)] });
    assert.deepEqual(Object.keys(synth(other).props('Gate').Trigger), ['Hash']);
    assert.equal(synth(stack).template.Outputs, undefined);
  });
});

it('no gate holds a chart value, a Secret or anything that resolves to one', () => {
  const { stack, cluster, chart, manifest } = fixture();
  const hidden = new CfnParameter(stack, 'HiddenParameter', { noEcho: true }).valueAsString;
  const plain = new CfnParameter(stack, 'InSecret').valueAsString;
  const key = new aws_iam.CfnAccessKey(stack, 'Key', { userName: 'a' }).attrSecretAccessKey;
  const dynamic = '{{resolve:secretsmanager:database}}';
  const eso = chart('eso', { values: { literal: 'chart-value', hidden, key, dynamic } });
  const consumer = manifest(
    'Mixed',
    object('v1', 'Secret', { stringData: { a: 'secret-value', plain } }),
    object('v1', 'List', { items: [object('v1', 'Secret', { stringData: { a: 'listed-value' } })] }),
    ...[dynamic, Fn.base64(dynamic), hidden, key].map((value) => store({ spec: { value, beside: 'its-neighbour' } })),
    store({ spec: 'harmless' }),
  );
  EksGate.after(eso).before(consumer);
  new EksGate(stack, 'Plain', { cluster, checks: [Check.operator({ namespace: 'a' })] }).node.addDependency(consumer);

  const t = synth(stack);
  const gates = JSON.stringify(t.gates.map((id) => t.props(id)));
  assert.doesNotMatch(gates, /-value|resolve:|HiddenParameter|InSecret|SecretAccessKey|its-neighbour/);
  const { items } = JSON.parse(t.props('EksGateMixedAdmitted').Checks[0].Manifest);
  assert.deepEqual(items, [object('v1', 'Secret'), object('v1', 'Secret'), store({ spec: 'harmless' })]);
});
