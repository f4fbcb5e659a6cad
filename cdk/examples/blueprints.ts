import * as blueprints from '@aws-quickstart/eks-blueprints';
import { type App, type Stack, aws_eks } from 'aws-cdk-lib';
import { EksGate } from 'cdk-eks-gate';

/** EKS Blueprints with four add-ons, and a manifest for each of them to serve. */
export async function blueprintsStack(app: App, id: string, ordering: 'guard' | 'none'): Promise<Stack> {
  const selector = [{ tags: { 'karpenter.sh/discovery': id } }];
  const stack = await blueprints.EksBlueprint.builder()
    .version(aws_eks.KubernetesVersion.V1_34)
    .addOns(
      new blueprints.AwsLoadBalancerControllerAddOn(),
      new blueprints.CertManagerAddOn(),
      new blueprints.ExternalsSecretsAddOn(),
      new blueprints.KarpenterV1AddOn({
        nodePoolSpec: { requirements: [{ key: 'kubernetes.io/arch', operator: 'In', values: ['amd64'] }] },
        ec2NodeClassSpec: {
          amiSelectorTerms: [{ alias: 'al2023@latest' }],
          subnetSelectorTerms: selector,
          securityGroupSelectorTerms: selector,
        },
      }),
    )
    .buildAsync(app, id);
  const info = stack.getClusterInfo();
  const { cluster } = info;

  const addAfter = (addOn: string, name: string, object: Record<string, unknown>): void => {
    const chart = info.getProvisionedAddOn(addOn);
    if (!chart) {
      throw new Error(`The blueprint has no ${addOn}.`);
    }
    cluster.addManifest(name, object).node.addDependency(chart);
  };
  addAfter(blueprints.CertManagerAddOn.name, 'Issuer', {
    apiVersion: 'cert-manager.io/v1',
    kind: 'ClusterIssuer',
    metadata: { name: 'self-signed' },
    spec: { selfSigned: {} },
  });
  addAfter(blueprints.ExternalsSecretsAddOn.name, 'Store', {
    apiVersion: 'external-secrets.io/v1',
    kind: 'ClusterSecretStore',
    metadata: { name: 'secrets-manager' },
    spec: { provider: { aws: { service: 'SecretsManager', region: stack.region } } },
  });
  addAfter(blueprints.AwsLoadBalancerControllerAddOn.name, 'Web', {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name: 'web', namespace: 'default' },
    spec: { type: 'LoadBalancer', loadBalancerClass: 'service.k8s.aws/nlb', ports: [{ port: 80 }] },
  });

  if (ordering === 'guard') {
    EksGate.guard(cluster);
  }
  return stack;
}
