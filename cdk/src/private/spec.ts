import type { CfnResource } from 'aws-cdk-lib';
import type { IConstruct } from 'constructs';
import type { KubernetesObject } from './objects';

export interface WebhookSpec {
  Type: 'Webhook';
  Namespace?: string;
  Service?: string;
  Configuration?: string;
  ProbeResources?: string[];
}

export interface OperatorSpec {
  Type: 'Operator';
  Namespace: string;
  Release?: string;
  Workloads?: string;
  MinWebhooks?: number;
  ProbeResources?: string[];
}

export interface IdentitySpec {
  Type: 'PodIdentity' | 'Irsa';
  Namespace: string;
  ServiceAccount: string;
  RoleArn?: string;
}

export interface ResourceSpec {
  Type: 'Resource';
  ApiVersion: string;
  Kind: string;
  Namespace?: string;
  Name?: string;
  Selector?: string;
  Condition?: string;
  JsonPath?: string;
  Value?: string;
  Absent?: boolean;
}

/** One entry of `Checks`, as the handler reads it. */
export type CheckSpec =
  | WebhookSpec
  | OperatorSpec
  | IdentitySpec
  | ResourceSpec
  | { Type: 'Manifest'; Manifest: string; Namespace?: string }
  | { Type: 'ServiceAccount'; Namespace: string; Name: string; TokenSecret?: string }
  | { Type: 'Crd'; Name: string; Version?: string };

/** A check, with what synthesis must know beyond its properties. */
export interface BoundCheck {
  readonly spec: CheckSpec;
  /** The objects of a `Manifest` check. */
  readonly objects?: KubernetesObject[];
  /** The chart that an `Operator` check stands for. */
  readonly chart?: string;
  /** What that chart is known to intercept. */
  readonly knownProbes?: string[];
  readonly plural?: string;
  readonly enforce?: boolean;
}

/** Where checks come from. They are bound at synth, since constructs can change until then. */
export interface CheckSource {
  /** What the gate must come after. */
  readonly upstream: IConstruct[];
  /** The manifest that the checks speak for. */
  readonly consumer?: CfnResource;
  bind(gate: IConstruct): BoundCheck[];
}
