import { type Duration, Stack, type aws_eks, aws_iam } from 'aws-cdk-lib';
import { Check, EksGate } from 'cdk-eks-gate';
import type { Construct } from 'constructs';
import { type EksModule, createCluster } from './cluster';

export interface ExternalSecretsProps {
  readonly module: EksModule;
  /** Imports a cluster, in place of a new one. */
  readonly existingCluster?: (stack: Stack) => aws_eks.ICluster;
  /** A Helm repository that mirrors both charts. */
  readonly repository?: string;
  /** With `none`, the store's first deploy fails: `no endpoints available for service "external-secrets-webhook"`. */
  readonly ordering: 'guard' | 'edges' | 'gate' | 'none';
  readonly chartVersion?: string;
  readonly refreshInterval?: string;
  readonly timeout?: Duration;
}

/** An application whose password comes from Secrets Manager, through External Secrets on Fargate. */
export class ExternalSecretsStack extends Stack {
  public constructor(scope: Construct, id: string, props: ExternalSecretsProps) {
    super(scope, id);
    const cluster = props.existingCluster?.(this) ?? createCluster(this, props.module);

    // Its Pods cannot start until the ExternalSecret below has made their Secret.
    const application = cluster.addHelmChart('Podinfo', {
      repository: props.repository ?? 'https://stefanprodan.github.io/podinfo',
      chart: 'podinfo',
      release: 'podinfo',
      namespace: 'podinfo',
      values: { extraEnvs: [{ name: 'PASSWORD', valueFrom: { secretKeyRef: { name: 'database', key: 'password' } } }] },
    });

    if ('addFargateProfile' in cluster) {
      cluster.addFargateProfile('ExternalSecrets', { selectors: [{ namespace: 'external-secrets' }] });
    }
    const operator = cluster.addHelmChart('ExternalSecrets', {
      repository: props.repository ?? 'https://charts.external-secrets.io',
      chart: 'external-secrets',
      version: props.chartVersion ?? '0.19.2',
      release: 'external-secrets',
      namespace: 'external-secrets',
      // On Fargate the chart's default, 10250, is the kubelet's port.
      values: { webhook: { port: 9443 } },
    });

    const account = cluster.addServiceAccount('SecretsReader', {
      name: 'secrets-reader',
      namespace: 'external-secrets',
    });
    account.node.addDependency(operator);
    account.addToPrincipalPolicy(
      new aws_iam.PolicyStatement({
        actions: ['secretsmanager:DescribeSecret', 'secretsmanager:GetSecretValue'],
        resources: [`arn:${this.partition}:secretsmanager:${this.region}:${this.account}:secret:podinfo/*`],
      }),
    );

    const serviceAccountRef = { name: account.serviceAccountName, namespace: account.serviceAccountNamespace };
    const store = cluster.addManifest('Store', {
      apiVersion: 'external-secrets.io/v1',
      kind: 'ClusterSecretStore',
      metadata: { name: 'secrets-manager' },
      spec: {
        provider: { aws: { service: 'SecretsManager', region: this.region, auth: { jwt: { serviceAccountRef } } } },
      },
    });
    store.node.addDependency(account);

    const secret = cluster.addManifest('Database', {
      apiVersion: 'external-secrets.io/v1',
      kind: 'ExternalSecret',
      metadata: { name: 'database', namespace: 'podinfo' },
      spec: {
        refreshInterval: props.refreshInterval,
        secretStoreRef: { kind: 'ClusterSecretStore', name: 'secrets-manager' },
        data: [{ secretKey: 'password', remoteRef: { key: 'podinfo/database' } }],
      },
    });
    secret.node.addDependency(store, application);

    // Three ways to cure the race. Any one will do.
    const { timeout } = props;
    if (props.ordering === 'guard') {
      EksGate.guard(cluster, { timeout });
    } else if (props.ordering === 'edges') {
      EksGate.after(operator, { timeout }).before(store, secret);
    } else if (props.ordering === 'gate') {
      const gate = new EksGate(this, 'OperatorReady', { cluster, checks: [Check.helmChart(operator)], timeout });
      store.node.addDependency(gate);
    }
  }
}
