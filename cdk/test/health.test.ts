import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { CfnOutput, Stack, aws_eks_v2 as eks, aws_sqs } from 'aws-cdk-lib';
import { Check, EksGate } from 'cdk-eks-gate';
import { after, deployment, fixture, object, store, synth } from './support';

describe('waitForHealth', () => {
  it('starts when all else is done, and holds nothing back', () => {
    const { stack, cluster, chart, manifest } = fixture();
    const shop = chart('shop');
    after(manifest('Password', store()), shop);
    manifest('Worker', deployment('a'));
    manifest('Settings', object('v1', 'ConfigMap', { metadata: { name: 'a', namespace: 'other' } }));
    new aws_sqs.Queue(stack, 'Queue');
    EksGate.guard(cluster, { waitForHealth: true, requireProof: true });

    const t = synth(stack);
    const gates = t.gates.filter((id) => id.includes('Healthy'));
    assert.deepEqual(gates, [t.id('EksGateshopHealthy'), t.id('EksGatePasswordHealthy')]);
    assert.equal(t.props(gates[0]).Checks[0].Workloads, 'Existing');
    assert.equal(t.props(gates[0]).RequireProof, undefined);
    assert.deepEqual(
      JSON.parse(t.props(gates[1]).Checks[0].Manifest).items.map((it: any) => it.kind),
      ['SecretStore', 'Deployment'],
    );
    assert(gates.every((gate) => ['shop', 'Password', 'Settings', 'Queue'].every((id) => t.waitsFor(gate, id))));
    assert(Object.keys(t.resources).every((id) => !t.needs(id).some((need) => gates.includes(need))));
  });

  /** The stack that checks a chart of the first, given the namespaces that later stacks fill. */
  function checkedIn(...namespaces: string[]) {
    const { app, stack, cluster, chart } = fixture();
    chart('shop');
    const later = namespaces.map((namespace, index) => {
      const scope = after(new Stack(app, `Later${index}`), stack);
      new eks.KubernetesManifest(scope, 'Password', {
        cluster,
        manifest: [store({ metadata: { name: 'a', namespace } })],
      });
      return scope;
    });
    EksGate.guard(cluster, { waitForHealth: true });
    const owners = [stack, ...later].filter((it) => synth(it).gates.some((id) => id.includes('shopHealthy')));
    return owners.map((it) => it.node.id).join() || synth(stack).said('info').join();
  }

  it('is put off to the later stack that an application may need', () => {
    assert.equal(checkedIn('other'), 'Later0');
    assert.equal(checkedIn('other', 'shop'), 'Later1');
    assert.equal(checkedIn('other', 'another'), 'Stack');
    assert.match(checkedIn('shop', 'shop'), /Stack\/shop: its health may turn on several later stacks/);
  });
});

describe('values', () => {
  const balancer = (name: string) =>
    object('v1', 'Service', { metadata: { name, namespace: 'shop' }, spec: { type: 'LoadBalancer' } });

  it("give the hostname of a manifest's one load balancer, or of the one that is named", () => {
    const { stack, chart, manifest } = fixture();
    const web = manifest('Web', object('v1', 'Service'), balancer('web'));
    new CfnOutput(stack, 'Address', { value: EksGate.hostname(web) });
    EksGate.hostname(web);
    EksGate.hostname(chart('shop'), { ingress: 'front' });

    const t = synth(stack);
    const targets = t.gates.map((id) => t.props(id).Checks[0]).map((it) => `${it.Kind} ${it.Namespace}/${it.Name}`);
    assert.deepEqual(targets, ['Service shop/web', 'Ingress shop/front']);
    assert.deepEqual(t.template.Outputs.Address.Value, { 'Fn::GetAtt': [t.gates[0], 'Hostname'] });
    assert(t.waitsFor(t.gates[0], 'Web') && t.waitsFor(t.gates[1], 'shop'));
  });

  it('do not guess among several', () => {
    const { stack, manifest } = fixture();
    EksGate.hostname(manifest('Both', balancer('a'), balancer('b')));
    assert.throws(() => synth(stack), /Stack\/Both does not show exactly one.*Pass `service` or `ingress`/);
  });

  it('give any output of a check, and refuse a name that none has', () => {
    const { stack, cluster } = fixture();
    const check = Check.resource({
      apiVersion: 'v1',
      kind: 'Service',
      name: 'a',
      outputs: { Ip: '{.spec.clusterIP}' },
    });
    const gate = new EksGate(stack, 'Gate', { cluster, checks: [check] });
    assert.deepEqual(stack.resolve(gate.output('Ip'))['Fn::GetAtt'][1], 'Ip');
    assert.throws(() => gate.output('IP'), /no output named IP. Its checks give Ip/);
    assert.throws(() => new EksGate(stack, 'Twice', { cluster, checks: [check, check] }), /two outputs named Ip/);
  });
});
