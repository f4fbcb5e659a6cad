// A gate with one trivial check, for tests of what is built around it.

import { Stack, aws_eks as v1 } from 'aws-cdk-lib';
import { Check, EksGate, type EksGateProps, GateAccess } from 'cdk-eks-gate';
import { type Construct } from 'constructs';
import { type Synthesized, layer, newApp } from './support';

export const FUNCTION = /^EksGateFunction/;
export const RBAC = /^EksGate[0-9A-F]{8}Rbac/;
export const DRY_RUN_ONLY = /^EksGate[0-9A-F]{8}DryRunOnly/;
export const LEAST = { access: GateAccess.ACCESS_ENTRY };
export const ROLE_ARN = 'arn:aws:iam::111122223333:role/existing';

export function gate(
  scope: Construct,
  cluster: EksGateProps['cluster'],
  props: Partial<EksGateProps> = {},
  id = 'Gate',
) {
  return new EksGate(scope, id, { cluster, checks: [Check.crd('a.b.io')], ...props });
}

export function newStack() {
  return new Stack(newApp(), 'Stack');
}

export function permissions(t: Synthesized): Record<string, unknown> {
  const policies = t.ofType('AWS::IAM::Policy').filter((id) => id.startsWith('EksGate'));
  const statements = policies.flatMap((id) => t.props(id).PolicyDocument.Statement);
  return Object.fromEntries(statements.flatMap((it) => [it.Action].flat().map((action) => [action, it.Resource])));
}

export function importV1(stack: Stack, attributes: Partial<v1.ClusterAttributes> = {}) {
  const kubectl = { kubectlRoleArn: ROLE_ARN, awscliLayer: layer(stack, 'Cli') };
  return v1.Cluster.fromClusterAttributes(stack, 'Cluster', { clusterName: 'prod', ...kubectl, ...attributes });
}
