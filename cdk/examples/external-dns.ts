import { Stack, aws_eks, aws_eks_v2, aws_iam, aws_route53 } from 'aws-cdk-lib';
import { EksGate } from 'cdk-eks-gate';
import type { Construct } from 'constructs';
import { type EksModule, createCluster } from './cluster';

export interface ExternalDnsProps {
  readonly module: EksModule;
  /** With `none`, the Pod sometimes starts without its role, and stays so until someone deletes it. */
  readonly ordering: 'guard' | 'edges' | 'none';
}

/** external-dns, with Pod Identity. */
export class ExternalDnsStack extends Stack {
  public constructor(scope: Construct, id: string, props: ExternalDnsProps) {
    super(scope, id);
    const cluster = createCluster(this, props.module);
    const zone = new aws_route53.PublicHostedZone(this, 'Zone', { zoneName: 'example.com' });

    const names = { name: 'external-dns', namespace: 'external-dns' };
    const namespace = cluster.addManifest('Namespace', {
      apiVersion: 'v1',
      kind: 'Namespace',
      metadata: { name: names.namespace },
    });

    const account =
      cluster instanceof aws_eks.Cluster
        ? cluster.addServiceAccount('Dns', { ...names, identityType: aws_eks.IdentityType.POD_IDENTITY })
        : cluster.addServiceAccount('Dns', { ...names, identityType: aws_eks_v2.IdentityType.POD_IDENTITY });
    account.node.addDependency(namespace);
    aws_iam.Grant.addToPrincipal({
      grantee: account,
      actions: ['route53:ChangeResourceRecordSets', 'route53:ListResourceRecordSets'],
      resourceArns: [zone.hostedZoneArn],
    });
    aws_iam.Grant.addToPrincipal({ grantee: account, actions: ['route53:ListHostedZones'], resourceArns: ['*'] });

    const externalDns = cluster.addHelmChart('ExternalDns', {
      repository: 'https://kubernetes-sigs.github.io/external-dns',
      chart: 'external-dns',
      version: '1.19.0',
      release: 'external-dns',
      namespace: names.namespace,
      values: { serviceAccount: { create: false, name: names.name }, domainFilters: [zone.zoneName] },
    });
    externalDns.node.addDependency(account);

    if (props.ordering === 'guard') {
      EksGate.guard(cluster);
    } else if (props.ordering === 'edges') {
      // The gate speaks for the first Pod. `enforce` also covers those that replace it.
      EksGate.after(account, { enforce: true }).before(externalDns);
    }
  }
}
