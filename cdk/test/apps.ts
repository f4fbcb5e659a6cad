// Small apps for integration/ to execute, each with `guard` and without. Its stand-ins know these charts by name.

import { Duration, Stack, aws_eks, aws_eks_v2 as eks, aws_iam, aws_ssm } from 'aws-cdk-lib';
import { EksGate, type GuardOptions } from 'cdk-eks-gate';
import type { Construct } from 'constructs';
import { after, object, v2Cluster } from './support';

type Fill = (cluster: eks.Cluster, variant: string) => GuardOptions | void;

const CONTROLLER = 'aws-load-balancer-controller';

const chart = (cluster: eks.Cluster, name: string, options = {}) =>
  cluster.addHelmChart(name, { chart: name, release: name, namespace: name, ...options });

const database = (name: string, spec = {}) =>
  object('mongodbcommunity.mongodb.com/v1', 'MongoDBCommunity', { metadata: { name, namespace: 'default' }, spec });

function workload(name: string, serviceAccountName = 'default') {
  const labels = { app: name };
  const spec = { serviceAccountName, containers: [{ name, image: 'example.com/app:1' }] };
  return object('apps/v1', 'Deployment', {
    metadata: { name, namespace: 'default' },
    spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
  });
}

function associate(cluster: eks.Cluster, namespace: string, serviceAccount: string) {
  const assumedBy = new aws_iam.ServicePrincipal('pods.eks.amazonaws.com').withSessionTags();
  const { roleArn } = new aws_iam.Role(cluster.stack, 'PodRole', { assumedBy });
  new eks.Addon(cluster.stack, 'Agent', { cluster, addonName: 'eks-pod-identity-agent' });
  new aws_eks.CfnPodIdentityAssociation(cluster.stack, 'Association', {
    clusterName: 'prod',
    namespace,
    serviceAccount,
    roleArn,
  });
}

/** Each app, with the variants that it has beside `guard` and `none`. */
export const APPS: Record<string, [Fill, ...string[]]> = {
  // An add-on that makes a Service, and a later stack with a kind whose CRD nothing here installs.
  'add-on': [
    (cluster) => {
      const controller = chart(cluster, CONTROLLER);
      new eks.Addon(cluster.stack, 'Metrics', { cluster, addonName: 'kube-state-metrics' });
      const later = new Stack(cluster.node.root, 'Later');
      const manifest = [object('monitoring.coreos.com/v1', 'ServiceMonitor')];
      after(new eks.KubernetesManifest(later, 'Monitor', { cluster, manifest }), controller);
      return { drain: false };
    },
  ],
  databases: [
    (cluster, variant) => {
      const operator = chart(cluster, 'community-operator', { version: variant === 'upgrade' ? '2' : '1' });
      const orders = cluster.addManifest('Orders', database('orders', variant === 'edit' ? { members: 3 } : {}));
      after(orders, operator);
      after(cluster.addManifest('Stock', database('stock')), operator);
      if (variant === 'edges') {
        EksGate.after(operator).before(orders, cluster.node.findChild('manifest-Stock'));
      }
      return { timeout: Duration.seconds(variant === 'edit' ? 10 : 120) };
    },
    'edges',
    'upgrade',
    'edit',
  ],
  settings: [(cluster) => void after(chart(cluster, 'podinfo'), chart(cluster, 'settings'))],
  // Nothing orders the Deployment and the association, which spells the cluster's name out.
  worker: [
    (cluster) => {
      const account = cluster.addManifest(
        'Account',
        object('v1', 'ServiceAccount', { metadata: { name: 'worker', namespace: 'default' } }),
      );
      after(cluster.addManifest('Worker', workload('worker', 'worker')), account);
      associate(cluster, 'default', 'worker');
    },
  ],
  // The chart makes the namespace that its association is for.
  tenant: [
    (cluster) => {
      chart(cluster, 'settings');
      associate(cluster, 'settings', 'settings');
    },
  ],
  shop: [
    (cluster, variant) => {
      after(chart(cluster, 'karpenter', { wait: true }), chart(cluster, 'karpenter-crd'));
      after(
        cluster.addManifest('Pool', object('karpenter.sh/v1', 'NodePool')),
        cluster.node.findChild('chart-karpenter'),
      );
      const shop = after(chart(cluster, 'shop'), chart(cluster, CONTROLLER, { wait: true }));
      if (variant === 'guard') {
        const stringValue = EksGate.hostname(shop, { service: 'shop' });
        new aws_ssm.StringParameter(cluster.stack, 'Address', { stringValue });
      }
      return { drain: variant !== 'undrained' };
    },
    'undrained',
  ],
  health: [
    (cluster, variant) => {
      // podinfo is ready only once the later manifest has given it its Secret.
      const secret = object('v1', 'Secret', { metadata: { name: 'database', namespace: 'podinfo' } });
      after(cluster.addManifest('Password', secret), chart(cluster, 'podinfo'));
      chart(cluster, 'settings');
      if (variant !== 'guard') {
        cluster.addManifest('Broken', workload('broken'));
      }
      return { waitForHealth: true, timeout: Duration.seconds(variant === 'broken' ? 10 : 120) };
    },
    'broken',
  ],
};

export function appStack(scope: Construct, fill: Fill, variant: string): Stack {
  const stack = new Stack(scope, 'App');
  const cluster = v2Cluster(stack, { clusterName: 'prod', defaultCapacityType: eks.DefaultCapacityType.NODEGROUP });
  const options = fill(cluster, variant) ?? {};
  if (variant !== 'none' && variant !== 'edges') {
    EksGate.guard(cluster, options);
  }
  return stack;
}
