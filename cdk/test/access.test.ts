import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { NestedStack, Stack, aws_eks as v1, aws_eks_v2 as v2, aws_iam as iam, aws_sqs } from 'aws-cdk-lib';
import { Check, EksGate, GateAccess } from 'cdk-eks-gate';
import {
  DRY_RUN_ONLY,
  FUNCTION,
  LEAST,
  RBAC,
  ROLE_ARN,
  gate as plainGate,
  importV1,
  newStack,
  permissions,
} from './plain-gate';
import { fixture, importedCluster, object, store, synth, v1Cluster, v2Cluster } from './support';

const gate: typeof plainGate = (scope, cluster, props, id) => plainGate(scope, cluster, { ...LEAST, ...props }, id);

describe('least privilege', () => {
  const withEntries = {
    'aws-eks with API': (stack: Stack) =>
      gate(stack, v1Cluster(stack, { authenticationMode: v1.AuthenticationMode.API })),
    'aws-eks-v2': (stack: Stack) => gate(stack, v2Cluster(stack)),
    'an import into aws-eks-v2': (stack: Stack) => gate(stack, importedCluster(stack)),
    'an import into aws-eks': (stack: Stack) => gate(stack, importV1(stack)),
  };
  for (const [name, create] of Object.entries(withEntries)) {
    it(`is an access entry with a group and no policy on ${name}`, () => {
      const stack = newStack();
      create(stack);
      const t = synth(stack);
      const entry = t.id(/^EksGate.*AccessEntry/);
      assert.deepEqual(t.props(entry).KubernetesGroups, [t.objects(RBAC).at(-1).subjects[0].name]);
      assert.equal(t.props(entry).AccessPolicies, undefined);
      assert(t.waitsFor('Gate', entry) && t.waitsFor('Gate', RBAC) && t.waitsFor(RBAC, DRY_RUN_ONLY));
    });
  }

  it('goes in before the chart, whose webhooks might refuse it', () => {
    const { stack, chart } = fixture();
    EksGate.after(chart('kyverno'), LEAST);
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
      object('metrics.k8s.io/v1beta1', 'NodeMetrics'),
      object('constraints.gatekeeper.sh/v1', 'K8sLimit'),
    ];
    const geese = Check.resource({ apiVersion: 'a.io/v1', kind: 'Goose', plural: 'geese', name: 'a' });
    gate(stack, cluster, { checks: [Check.objects(kinds), geese] });
    const granted = synth(stack)
      .objects(RBAC)[0]
      .rules.flatMap((rule: any) => rule.resources);
    assert.deepEqual(
      ['redis', 'redises', 'indexes', 'indices', 'nodes', 'k8slimit', 'geese'].filter((it) => !granted.includes(it)),
      [],
    );
  });

  it('is never to a wildcard, nor to Secrets across the cluster', () => {
    const { stack, cluster } = fixture();
    const checks = [
      Check.resource({ apiVersion: '*/v1', kind: 'Secret', selector: 'a', absent: true }),
      Check.resource({ apiVersion: 'v1', kind: 'Other', plural: 'secrets', selector: 'a' }),
      Check.resource({ apiVersion: 'v1', kind: 'ConfigMap', name: 'a' }),
    ];
    gate(stack, cluster, { checks });
    const granted = synth(stack)
      .objects(RBAC)[0]
      .rules.flatMap((rule: any) => rule.resources);
    assert.deepEqual(granted, ['configmaps', 'events']);
  });

  it('is left to the owner of an existing role', () => {
    const { stack, cluster } = fixture();
    plainGate(stack, cluster, { role: iam.Role.fromRoleArn(stack, 'Role', ROLE_ARN, { mutable: false }) });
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
  const modules = {
    'aws-eks': [(stack: Stack) => v1Cluster(stack, { authenticationMode: v1.AuthenticationMode.API }), v1],
    'aws-eks-v2': [v2Cluster, v2],
  } as Record<string, any>;
  for (const [name, [create, eks]] of Object.entries(modules)) {
    it(`each side gets its own gate, function and RBAC (${name})`, () => {
      const platform = newStack();
      const cluster = create(platform);
      const eso = cluster.addHelmChart('Eso', { chart: 'eso' });
      const apps = new Stack(platform.node.root, 'Apps');
      const spec = { vpc: cluster.vpc.vpcId };
      EksGate.after(eso, LEAST).before(
        new eks.KubernetesManifest(apps, 'Store', { cluster, manifest: [store({ spec })] }),
      );

      const [first, second] = [synth(platform), synth(apps)];
      assert.deepEqual([platform.dependencies, apps.dependencies], [[], [platform]]);
      assert.deepEqual(first.props(first.gates[0]).Checks[0].ProbeHints, ['secretstores.external-secrets.io']);
      assert.match(JSON.stringify(second.props('EksGateStoreAdmitted').Checks), /"Fn::ImportValue":"Stack:.*Vpc/);
      assert(second.waitsFor('Store', FUNCTION) && second.waitsFor('Store', RBAC));
      assert.notEqual(first.objects(RBAC)[0].metadata.name, second.objects(RBAC)[0].metadata.name);
    });

    it(`a nested stack is guarded too (${name})`, () => {
      const stack = newStack();
      const cluster = create(stack);
      const nested = new NestedStack(stack, 'Nested');
      const consumer = new eks.KubernetesManifest(nested, 'Store', { cluster, manifest: [store()] });
      consumer.node.addDependency(cluster.addHelmChart('Eso', { chart: 'eso' }));
      EksGate.guard(cluster);

      const t = synth(stack);
      assert(t.waitsFor(/^NestedNestedStack/, 'ClusterchartEso'));
      assert(nested.node.findAll().some((it) => 'cfnResourceType' in it && it.cfnResourceType === 'Custom::EksGate'));
    });
  }
});
