// What aws-eks, aws-eks-v2 and their imported clusters will tell, behind one face.

import { type CfnResource, Stack, aws_eks, aws_eks_v2, type aws_ec2, type aws_iam, type interfaces } from 'aws-cdk-lib';
import type { Construct, IConstruct } from 'constructs';
import { type Address, addressIn, addressOf, clusterConfigOf, isSameCluster } from './address';
import { resourcesIn } from './graph';
import { childOf, homeIn } from './placement';
import { type Properties, digest, isRecord, propertiesOf, textOf } from './template';

export type ClusterRef = interfaces.aws_eks.IClusterRef;

export interface Placement {
  readonly subnetIds: string[];
  readonly securityGroupIds: string[];
}

/** Whom CDK's kubectl handler enters the cluster as. */
export interface KubectlIdentity {
  readonly handlerRole: aws_iam.IRole;
  /** In `aws-eks` the handler assumes this role to sign its token. */
  readonly kubectlRoleArn?: string;
}

/** Imported clusters throw from the getters of whatever they were not told. */
function attempt<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

function isL2(construct: IConstruct): construct is ClusterRef {
  return 'clusterRef' in construct && 'addHelmChart' in construct;
}

export class Cluster {
  public readonly name: string;
  public readonly stack: Stack;
  /** The cluster's own resource, if this app creates it. */
  public readonly resource?: CfnResource;
  /** Stands for the cluster in logical ids. Changing how it is made replaces every user's function. */
  public readonly key: string;

  private readonly v1?: aws_eks.ICluster;
  private readonly v2?: aws_eks_v2.ICluster;
  /** The cluster's own properties, if this app creates it. */
  private readonly config?: Properties;

  public constructor(public readonly construct: ClusterRef) {
    this.name = construct.clusterRef.clusterName;
    this.stack = Stack.of(construct);
    this.key = digest(/^[\w-]+$/.test(this.name) ? this.name : construct.node.path, 8).toUpperCase();
    if (isL2(construct) && 'kubectlRole' in construct) {
      this.v1 = construct as aws_eks.ICluster;
    } else if (isL2(construct)) {
      this.v2 = construct as aws_eks_v2.ICluster;
    }
    this.resource = resourcesIn(construct).find((resource) => clusterConfigOf(resource));
    this.config = this.resource && clusterConfigOf(this.resource);
  }

  public get address(): Address {
    return addressOf(this.construct, this.name);
  }

  /** Whether access entries work, if that is known. */
  public get hasAccessEntries(): boolean | undefined {
    if (!this.config) {
      return this.v2 ? true : undefined;
    }
    const access = this.config.accessConfig;
    return isRecord(access) && String(access.authenticationMode).startsWith('API');
  }

  /** The cluster, if this app writes its aws-auth ConfigMap or could. */
  public get awsAuthOwner(): aws_eks.Cluster | undefined {
    const owner = this.config && (this.v1 as aws_eks.Cluster | undefined);
    return owner?.authenticationMode === aws_eks.AuthenticationMode.API ? undefined : owner;
  }

  /** Whether a function outside the VPC is known to be shut out. */
  public get isPrivate(): boolean {
    const network = this.config?.resourcesVpcConfig;
    if (!isRecord(network)) {
      return false;
    }
    const cidrs = network.publicAccessCidrs;
    const restricted = Array.isArray(cidrs) && cidrs.length > 0 && !cidrs.includes('0.0.0.0/0');
    return network.endpointPublicAccess === false || restricted;
  }

  /** Whether the cluster is known to predate ValidatingAdmissionPolicy, which came with 1.30. */
  public get lacksAdmissionPolicies(): boolean {
    return /^1\.[12]\d$/.test(String(this.config?.version));
  }

  public get hasKubectl(): boolean {
    return Boolean(this.v1?.kubectlRole ?? this.v1?.kubectlProvider ?? this.v2?.kubectlProvider);
  }

  /** Whether kubectl's identity is known. An import into `aws-eks-v2` may name the provider and not its role. */
  public get hasKubectlIdentity(): boolean {
    return this.v1 ? this.hasKubectl : Boolean(this.v2?.kubectlProvider?.role);
  }

  /** Whether the cluster is known to start with no Pod network. */
  public get lacksDefaultNetwork(): boolean {
    const compute = this.config?.computeConfig;
    return this.config?.bootstrapSelfManagedAddons === false && !(isRecord(compute) && compute.enabled);
  }

  /** Gives kubectl's identity, and puts `user` after whatever makes it work, as a manifest would be. */
  public useKubectl(user: Construct): KubectlIdentity {
    if (this.v1) {
      const provider = aws_eks.KubectlProvider.getOrCreate(user, this.v1);
      user.node.addDependency(provider);
      return { handlerRole: provider.handlerRole, kubectlRoleArn: provider.roleArn };
    }
    const provider = this.v2 && aws_eks_v2.KubectlProvider.getKubectlProvider(user, this.v2);
    if (!provider?.role) {
      throw new Error(`${this.construct.node.path} has no kubectl identity.`);
    }
    user.node.addDependency(provider);
    return { handlerRole: provider.role };
  }

  /** What another stack refers to, in order to use this cluster's kubectl provider or its identity. */
  public get kubectlAttributes(): (string | undefined)[] {
    if (!this.v1) {
      return [this.v2?.kubectlProvider?.serviceToken, this.v2?.kubectlProvider?.role?.roleArn];
    }
    // An import has a provider in each stack that needs one.
    const provider = this.config
      ? aws_eks.KubectlProvider.getOrCreate(this.emptyScope, this.v1)
      : this.v1.kubectlProvider;
    return provider
      ? [provider.serviceToken, provider.roleArn, provider.handlerRole.roleArn]
      : [this.v1.kubectlRole?.roleArn, this.v1.kubectlLambdaRole?.roleArn];
  }

  /** CDK adds a dependency to the scope for which its provider is asked. Here that orders nothing. */
  public get emptyScope(): Construct {
    return childOf(homeIn(this.stack), 'Kubectl');
  }

  public get vpc(): aws_ec2.IVpc | undefined {
    return attempt(() => (this.v1 ?? this.v2)?.vpc);
  }

  public get securityGroupId(): string | undefined {
    return attempt(() => (this.v1 ?? this.v2)?.clusterSecurityGroupId);
  }

  /** Where kubectl runs, if that is in a VPC. */
  public get kubectlPlacement(): Placement | undefined {
    if (this.v1?.kubectlPrivateSubnets) {
      const group = this.v1.kubectlSecurityGroup?.securityGroupId;
      const subnetIds = this.v1.kubectlPrivateSubnets.map((subnet) => subnet.subnetId);
      return { subnetIds, securityGroupIds: group ? [group] : [] };
    }
    const provider = this.v2?.kubectlProvider;
    const handler = provider && resourcesIn(provider).find((r) => r.cfnResourceType === 'AWS::Lambda::Function');
    return handler && (propertiesOf(handler).vpcConfig as Placement | undefined);
  }

  /** Applies objects with the cluster's own kubectl. */
  public apply(scope: Construct, id: string, manifest: Properties[]): Construct {
    const props = { manifest, overwrite: true, prune: false };
    if (this.v1) {
      return new aws_eks.KubernetesManifest(scope, id, { ...props, cluster: this.v1 });
    }
    return new aws_eks_v2.KubernetesManifest(scope, id, { ...props, cluster: this.construct as aws_eks_v2.ICluster });
  }
}

/** The cluster that a step was made for. Steps keep only its name. */
export function clusterOf(step: CfnResource): ClusterRef {
  const [name, address] = [textOf(step, 'ClusterName'), addressIn(step)];
  const isMeant = (cluster: ClusterRef): boolean => isSameCluster(address, new Cluster(cluster).address);
  const nearestFirst = step.node.scopes.reverse();
  // The construct that spells the name as the step does decides the logical ids, wherever it is.
  for (const isExact of [true, false]) {
    for (const scope of nearestFirst) {
      const matches = scope.node
        .findAll()
        .filter(isL2)
        .filter((cluster) => (!isExact || cluster.clusterRef.clusterName === name) && isMeant(cluster));
      const best = matches.find((cluster) => new Cluster(cluster).hasKubectl) ?? matches[0];
      if (best) {
        return best;
      }
    }
  }
  throw new Error(`Cannot tell which cluster ${step.node.path} belongs to. Pass \`cluster\`.`);
}
