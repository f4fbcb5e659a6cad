import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { PermissionsBoundary, Stack, Tags, aws_iam as iam, aws_lambda as lambda } from 'aws-cdk-lib';
import { Check, EksGate } from 'cdk-eks-gate';
import { FUNCTION, LEAST, ROLE_ARN, gate, newStack, permissions } from './plain-gate';
import { fixture, importedCluster, newApp, store, synth, v1Cluster, v2Cluster } from './support';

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

  it('takes environment variables', () => {
    const { stack, cluster } = fixture();
    gate(stack, cluster, { environment: { HTTPS_PROXY: 'http://proxy:3128' } });
    assert.equal(synth(stack).props(FUNCTION).Environment.Variables.HTTPS_PROXY, 'http://proxy:3128');
  });

  it('can be trusted by the role that it assumes, under the id that its role always had', () => {
    const { stack, cluster, chart, manifest } = fixture();
    const assumeRole = iam.Role.fromRoleArn(stack, 'Assumed', ROLE_ARN);
    manifest('Store', store()).node.addDependency(chart('eso'));
    EksGate.guard(cluster, { assumeRole });
    new iam.Role(stack, 'Trusting', { assumedBy: EksGate.functionRole(cluster) });
    assert.equal(gate(stack, cluster, { assumeRole }).role, EksGate.functionRole(cluster));
    const t = synth(stack);
    assert.deepEqual(t.props('Trusting').AssumeRolePolicyDocument.Statement[0].Principal.AWS, t.props(FUNCTION).Role);
    assert.equal(t.props(FUNCTION).Role['Fn::GetAtt'][0], t.id('EksGate4120BF0ERole'));
  });

  it('warns that a stack with no Region may have its access in the wrong one', () => {
    const { stack, cluster } = fixture();
    gate(stack, cluster, { region: 'eu-west-1' });
    assert.match(synth(stack).warnings.join(), /eks-gate:accessEntryRegion/);
  });

  it('may do only what its gates need', () => {
    const { stack, cluster } = fixture();
    gate(stack, cluster, { ...LEAST, checks: [Check.podIdentity({ namespace: 'a', serviceAccount: 'b' })] });
    gate(stack, cluster, { assumeRole: iam.Role.fromRoleArn(stack, 'Other', ROLE_ARN) }, 'Second');
    const t = synth(stack);
    const arn = (resource: string, resourceName: string) =>
      stack.resolve(stack.formatArn({ service: 'eks', resource, resourceName }));
    const logs = { 'Fn::GetAtt': [t.ofType('AWS::Logs::LogGroup')[0], 'Arn'] };
    assert.deepEqual(permissions(t), {
      'eks:DescribeCluster': arn('cluster', 'prod'),
      'eks:ListPodIdentityAssociations': arn('cluster', 'prod'),
      'eks:DescribePodIdentityAssociation': arn('podidentityassociation', 'prod/*'),
      'iam:GetRole': stack.resolve(stack.formatArn({ service: 'iam', region: '', resource: 'role/*' })),
      'sts:AssumeRole': ROLE_ARN,
      'cloudformation:DescribeStacks': { Ref: 'AWS::StackId' },
      'lambda:InvokeFunction': [
        { 'Fn::GetAtt': [t.id(FUNCTION), 'Arn'] },
        { 'Fn::Join': ['', [{ 'Fn::GetAtt': [t.id(FUNCTION), 'Arn'] }, ':$LATEST']] },
      ],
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
