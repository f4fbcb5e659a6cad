// The External Secrets example on an imported cluster. A scenario in integration/ deploys it with the `cdk` command.

import { KubectlV34Layer } from '@aws-cdk/lambda-layer-kubectl-v34';
import { App, type Stack, aws_eks, aws_iam } from 'aws-cdk-lib';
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
  // On AWS a trust policy that names a role of the same account is enough. ministack wants this statement as well.
  const gateRoles = stack.formatArn({ service: 'iam', region: '', resource: `role/${stack.stackName}-EksGate*` });
  aws_eks.KubectlProvider.getOrCreate(stack, cluster).handlerRole.addToPrincipalPolicy(
    new aws_iam.PolicyStatement({ actions: ['sts:AssumeRole'], resources: [gateRoles] }),
  );
  return cluster;
}

new ExternalSecretsStack(app, 'ExternalSecrets', {
  module: 'aws-eks',
  existingCluster,
  ordering: optional('ordering') === 'none' ? 'none' : 'guard',
  repository: required('repository'),
  chartVersion: optional('chartVersion'),
  refreshInterval: optional('refreshInterval'),
});
app.synth();
