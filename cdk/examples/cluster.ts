import { KubectlV34Layer } from '@aws-cdk/lambda-layer-kubectl-v34';
import { aws_eks, aws_eks_v2 } from 'aws-cdk-lib';
import type { Construct } from 'constructs';

export type EksModule = 'aws-eks' | 'aws-eks-v2';

/** A cluster with each module's defaults: CONFIG_MAP for the first, access entries for the second. */
export function createCluster(scope: Construct, module: EksModule): aws_eks.Cluster | aws_eks_v2.Cluster {
  const kubectlLayer = new KubectlV34Layer(scope, 'Kubectl');
  if (module === 'aws-eks') {
    return new aws_eks.Cluster(scope, 'Cluster', { version: aws_eks.KubernetesVersion.V1_34, kubectlLayer });
  }
  return new aws_eks_v2.Cluster(scope, 'Cluster', {
    version: aws_eks_v2.KubernetesVersion.V1_34,
    defaultCapacityType: aws_eks_v2.DefaultCapacityType.NODEGROUP,
    kubectlProviderOptions: { kubectlLayer },
  });
}
