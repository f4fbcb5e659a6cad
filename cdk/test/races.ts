// The apps in which integration/ stages the numbered races. The library has never heard of their operators.
// In each, `Next` is the step that would fail, and the scenario's own namespace replaces the one here.

import { Stack, type aws_iam, aws_eks_v2 as eks } from 'aws-cdk-lib';
import { EksGate } from 'cdk-eks-gate';
import type { Construct } from 'constructs';
import { after, object, v2Cluster } from './support';

const namespace = 'race-namespace';
const WIDGETS = `widgets.${namespace}.example.com/v1`;

const chart = (cluster: eks.Cluster, id: string, name: string) =>
  new eks.HelmChart(cluster.stack, id, { cluster, chart: name, release: name, namespace });

const manifestAfter = (operator: string, apiVersion: string, kind: string, spec: unknown) => (cluster: eks.Cluster) => {
  const manifest = [object(apiVersion, kind, { metadata: { name: 'next', namespace }, spec })];
  after(new eks.KubernetesManifest(cluster.stack, 'Next', { cluster, manifest }), chart(cluster, 'Operator', operator));
};

const chartAfterAccount = (identityType: eks.IdentityType) => (cluster: eks.Cluster) => {
  const name = 'external-dns';
  const account = cluster.addServiceAccount('Account', { name, namespace, identityType });
  (account.role.node.defaultChild as aws_iam.CfnRole).roleName = name;
  after(chart(cluster, 'Next', 'shop'), account);
};

export const RACES: Record<string, (cluster: eks.Cluster) => void> = {
  chart: (cluster) => after(chart(cluster, 'Next', 'shop'), chart(cluster, 'Operator', 'widgets')),
  widget: manifestAfter('widgets', WIDGETS, 'Widget', { size: 1 }),
  gadget: manifestAfter('widgets', WIDGETS, 'Gadget', {}),
  service: manifestAfter('balancer', 'v1', 'Service', { ports: [{ port: 80 }] }),
  pod: manifestAfter('widgets', 'v1', 'Pod', {
    serviceAccountName: 'late',
    containers: [{ name: 'app', image: 'example.com/app:1' }],
  }),
  'pod-identity': chartAfterAccount(eks.IdentityType.POD_IDENTITY),
  irsa: chartAfterAccount(eks.IdentityType.IRSA),
};

export function raceStack(scope: Construct, name: string): Stack {
  const stack = new Stack(scope, 'App');
  const cluster = v2Cluster(stack, { defaultCapacityType: eks.DefaultCapacityType.NODEGROUP });
  RACES[name](cluster);
  EksGate.guard(cluster);
  return stack;
}
