import type { CfnResource } from 'aws-cdk-lib';
import type { IConstruct } from 'constructs';
import { type Address, addressIn, isSameCluster } from './address';
import { resourcesIn } from './graph';

// Both EKS modules synthesize the same resource types, so nothing here tells them apart.
const STEPS = {
  chart: { type: 'Custom::AWSCDK-EKS-HelmChart', noun: 'Helm chart' },
  manifest: { type: 'Custom::AWSCDK-EKS-KubernetesResource', noun: 'Kubernetes manifest' },
  patch: { type: 'Custom::AWSCDK-EKS-KubernetesPatch', noun: 'Kubernetes patch' },
  addon: { type: 'AWS::EKS::Addon', noun: 'EKS add-on' },
  association: { type: 'AWS::EKS::PodIdentityAssociation', noun: 'Pod Identity association' },
} as const;

/** A step is a resource that changes what is in a cluster. */
export type StepKind = keyof typeof STEPS;

export function is(resource: CfnResource, ...kinds: StepKind[]): boolean {
  return kinds.some((kind) => STEPS[kind].type === resource.cfnResourceType);
}

export function stepsIn(scope: IConstruct, ...kinds: StepKind[]): CfnResource[] {
  return resourcesIn(scope).filter((resource) => is(resource, ...kinds));
}

/** Every step on one cluster. */
export function stepsOn(scope: IConstruct, cluster: Address): CfnResource[] {
  const all = stepsIn(scope, 'chart', 'manifest', 'patch', 'addon', 'association');
  return all.filter((step) => isSameCluster(addressIn(step), cluster));
}

/** The one step of a kind that a construct stands for. */
export function stepOf(construct: IConstruct, kind: StepKind): CfnResource {
  const [step, ...others] = stepsIn(construct, kind);
  if (!step || others.length > 0) {
    const found = step ? `holds ${String(others.length + 1)}` : 'is not one';
    throw new Error(`Expected one ${STEPS[kind].noun}, but ${construct.node.path} ${found}.`);
  }
  return step;
}

/** The construct that a user knows a step by. */
export function ownerOf(step: CfnResource): IConstruct {
  return step.node.scopes.reverse().find(({ node }) => node.id !== 'Default' && node.id !== 'Resource') ?? step;
}

export interface Account extends IConstruct {
  readonly serviceAccountName: string;
  readonly serviceAccountNamespace: string;
  readonly role: { readonly roleArn: string };
}

export function isAccount(construct: IConstruct): construct is Account {
  return 'serviceAccountName' in construct && 'serviceAccountNamespace' in construct && 'role' in construct;
}

/** The `ServiceAccount` construct that a step is part of. */
export function accountOf(step: CfnResource): Account | undefined {
  const scope = ownerOf(step).node.scope;
  return scope && isAccount(scope) ? scope : undefined;
}
