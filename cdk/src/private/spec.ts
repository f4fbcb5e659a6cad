import type { CfnResource } from 'aws-cdk-lib';
import type { IConstruct } from 'constructs';
import type { KubernetesObject } from './objects';
import type { CheckSpec, IrsaSpec, PodIdentitySpec } from './spec.generated';

export type { CheckSpec, OperatorSpec, ResourceSpec } from './spec.generated';
export type IdentitySpec = IrsaSpec | PodIdentitySpec;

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
