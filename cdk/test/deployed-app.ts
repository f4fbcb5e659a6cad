// Apps on an imported cluster. The scenarios in integration/ deploy them with the `cdk` command.

import { KubectlV34Layer } from '@aws-cdk/lambda-layer-kubectl-v34';
import { App, Stack, aws_eks, aws_iam, aws_logs } from 'aws-cdk-lib';
import { EksGate } from 'cdk-eks-gate';
import { ExternalSecretsStack } from '../examples/external-secrets';

const app = new App();
const required = (key: string) => app.node.getContext(key) as string;
const optional = (key: string) => app.node.tryGetContext(key) as string | undefined;

function existingCluster(stack: Stack): aws_eks.ICluster {
  const oidc = aws_iam.OpenIdConnectProvider.fromOpenIdConnectProviderArn(stack, 'Oidc', required('oidcProviderArn'));
  const cluster = aws_eks.Cluster.fromClusterAttributes(stack, 'Cluster', {
    clusterName: required('clusterName'),
    kubectlRoleArn: required('kubectlRoleArn'),
    kubectlLayer: new KubectlV34Layer(stack, 'Kubectl'),
    openIdConnectProvider: oidc,
  });
  letHandlerAssumeGateRoles(stack, cluster);
  return cluster;
}

/** On AWS a trust policy that names a role of the same account is enough. ministack wants this statement as well. */
function letHandlerAssumeGateRoles(stack: Stack, cluster: aws_eks.ICluster): void {
  const gateRoles = stack.formatArn({ service: 'iam', region: '', resource: `role/${stack.stackName}-EksGate*` });
  aws_eks.KubectlProvider.getOrCreate(stack, cluster).handlerRole.addToPrincipalPolicy(
    new aws_iam.PolicyStatement({ actions: ['sts:AssumeRole'], resources: [gateRoles] }),
  );
}

/** The operator is in one stack, and its store in a later one. */
function twoStacks(isGuarded: boolean): void {
  const platform = new Stack(app, 'Platform');
  const cluster = existingCluster(platform);
  cluster.addHelmChart('ExternalSecrets', {
    repository: required('repository'),
    chart: 'external-secrets',
    release: 'external-secrets',
    namespace: 'external-secrets',
    values: { webhook: { port: 9443 } },
  });
  // Only the gates import it, so its export goes with them.
  const logGroup = new aws_logs.LogGroup(platform, 'Logs');
  if (isGuarded) {
    EksGate.guard(cluster, { logGroup });
  }

  const shop = new Stack(app, 'Shop');
  letHandlerAssumeGateRoles(shop, cluster);
  const store = { apiVersion: 'external-secrets.io/v1', kind: 'ClusterSecretStore' };
  const manifest = [{ ...store, metadata: { name: 'secrets-manager' }, spec: {} }];
  new aws_eks.KubernetesManifest(shop, 'Store', { cluster, manifest });
}

const isGuarded = optional('ordering') !== 'none';
if (optional('stacks') === 'two') {
  twoStacks(isGuarded);
} else {
  new ExternalSecretsStack(app, 'ExternalSecrets', {
    module: 'aws-eks',
    existingCluster,
    ordering: isGuarded ? 'guard' : 'none',
    repository: required('repository'),
    chartVersion: optional('chartVersion'),
    refreshInterval: optional('refreshInterval'),
  });
}
app.synth();
