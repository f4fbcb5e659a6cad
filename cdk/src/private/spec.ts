import type { CfnResource } from 'aws-cdk-lib';
import type { IConstruct } from 'constructs';
import type { KubernetesObject } from './objects';

export interface WebhookSpec {
  Type: 'Webhook';
  Namespace?: string;
  Service?: string;
  Configuration?: string;
  ProbeResources?: string[];
  ProbeHints?: string[];
}

export interface OperatorSpec {
  Type: 'Operator';
  Namespace: string;
  Release?: string;
  Workloads?: string;
  MinWebhooks?: number;
  ProbeResources?: string[];
  ProbeHints?: string[];
  Applied?: boolean;
}

export interface ClusterSpec {
  Type: 'Cluster';
  Exclude?: string[];
  ProbeHints?: string[];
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
  Expression?: string;
  FailWhen?: string;
  All?: boolean;
  Where?: string;
  MinCount?: number;
  Outputs?: Record<string, string>;
}

/** One entry of `Checks`, as the handler reads it. */
export type CheckSpec =
  | WebhookSpec
  | OperatorSpec
  | IdentitySpec
  | ResourceSpec
  | ClusterSpec
  | { Type: 'Manifest'; Manifest: string; Namespace?: string; Expect?: string }
  | { Type: 'Healthy'; Manifest: string; Namespace?: string }
  | { Type: 'Addon'; Name: string; Version?: string }
  | { Type: 'ServiceAccount'; Namespace: string; Name: string; TokenSecret?: string }
  | { Type: 'Crd'; Name: string; Version?: string };

/** A check, with what synthesis must know beyond its properties. */
export interface BoundCheck {
  readonly spec: CheckSpec;
  /** The objects of a `Manifest` or `Healthy` check. */
  readonly objects?: KubernetesObject[];
  /** What the chart or add-on of an `Operator` check is known to intercept. */
  readonly knownProbes?: string[];
  /** The manifests whose kinds are worth probing with are those after this step. Without it, those after the gate. */
  readonly hintsAfter?: CfnResource;
  /** The plural of a `Resource` check's kind. */
  readonly plural?: string;
  /** The plurals that the user gave, by kind. */
  readonly plurals?: Record<string, string>;
  readonly enforce?: boolean;
}

/** Where checks come from. They are bound at synth, since constructs can change until then. */
export interface CheckSource {
  /** What the gate must come after. */
  readonly upstream: IConstruct[];
  /** The manifests that the checks speak for. */
  readonly consumers?: CfnResource[];
  /** The names of the values that the checks return. */
  readonly outputs?: string[];
  bind(gate: IConstruct): BoundCheck[];
}
