import { Stack, aws_eks, aws_eks_v2 } from 'aws-cdk-lib';
import { EksGate } from 'cdk-eks-gate';
import type { Construct } from 'constructs';
import { type EksModule, createCluster } from './cluster';

/** A platform team's stack, and a later one that uses its cert-manager. One `guard` covers both. */
export function twoStacks(scope: Construct, module: EksModule): [Stack, Stack] {
  const platform = new Stack(scope, 'Platform');
  const cluster = createCluster(platform, module);
  cluster.addHelmChart('CertManager', {
    repository: 'https://charts.jetstack.io',
    chart: 'cert-manager',
    release: 'cert-manager',
    namespace: 'cert-manager',
    values: { crds: { enabled: true } },
  });
  EksGate.guard(cluster);

  const shop = new Stack(scope, 'Shop');
  const manifest = [
    { apiVersion: 'cert-manager.io/v1', kind: 'ClusterIssuer', metadata: { name: 'shop' }, spec: { selfSigned: {} } },
  ];
  if (cluster instanceof aws_eks.Cluster) {
    new aws_eks.KubernetesManifest(shop, 'Issuer', { cluster, manifest });
  } else {
    new aws_eks_v2.KubernetesManifest(shop, 'Issuer', { cluster, manifest });
  }
  return [platform, shop];
}
