import type { interfaces } from 'aws-cdk-lib';

/** Which of a release's workloads must have rolled out. */
export enum Workloads {
  /** All of them, and there must be one. */
  ALL = 'All',
  /** Only those behind a webhook or an APIService. */
  SERVING = 'Serving',
}

/** Options of the checks that build their own probe. */
export interface ProbeOptions {
  /**
   * What to dry-run, such as `secretstores.external-secrets.io` or `pods`. The gate waits until each is served.
   *
   * @default - inferred from the manifests that wait for the gate
   */
  readonly probeResources?: string[];
}

/** Options of `Check.webhook`. Give `namespace` and `service`, or `configuration`. */
export interface WebhookCheckOptions extends ProbeOptions {
  /**
   * The namespace of the webhook's Service.
   *
   * @default - none
   */
  readonly namespace?: string;

  /**
   * The Service that the webhooks call.
   *
   * @default - none
   */
  readonly service?: string;

  /**
   * The name of a validating or mutating webhook configuration.
   *
   * @default - none
   */
  readonly configuration?: string;
}

/** Options of `Check.helmChart`. */
export interface ReleaseOptions extends ProbeOptions {
  /**
   * Which workloads must have rolled out.
   *
   * @default Workloads.ALL
   */
  readonly workloads?: Workloads;

  /**
   * How many webhooks to wait for, if the operator registers them at run time.
   *
   * @default - those that exist
   */
  readonly minWebhooks?: number;
}

/** Options of `Check.operator`. */
export interface OperatorCheckOptions extends ReleaseOptions {
  /** The operator's namespace. */
  readonly namespace: string;

  /**
   * The Helm release, or the value of the `app.kubernetes.io/instance` label.
   *
   * @default - everything in the namespace
   */
  readonly release?: string;
}

/** Options of `Check.addon`. */
export interface AddonCheckOptions extends ReleaseOptions {
  /**
   * The namespace that the add-on installs into.
   *
   * @default - known for the add-ons that `Check.addon` lists
   */
  readonly namespace?: string;
}

/** Options of `Check.identity`. */
export interface EnforceOptions {
  /**
   * Also install an admission policy that refuses the account's Pods unless credentials were injected.
   *
   * It holds back new Pods whenever EKS's identity webhook is down.
   *
   * @default false
   */
  readonly enforce?: boolean;
}

/** Options of `Check.podIdentity` and `Check.irsa`. */
export interface IdentityCheckOptions extends EnforceOptions {
  /** The account's namespace. */
  readonly namespace: string;

  /** The account's name. */
  readonly serviceAccount: string;

  /**
   * The role that its Pods must get.
   *
   * @default - any role
   */
  readonly role?: interfaces.aws_iam.IRoleRef;
}

/** Options of `Check.objects`. */
export interface ObjectsCheckOptions {
  /**
   * The namespace of objects that name none.
   *
   * @default "default"
   */
  readonly namespace?: string;
}

/** Options of `Check.serviceAccount`. */
export interface ServiceAccountCheckOptions {
  /** The account's namespace. */
  readonly namespace: string;

  /** The account's name. */
  readonly name: string;

  /**
   * A token Secret that must be filled in for this account. The token is never fetched.
   *
   * @default - none
   */
  readonly tokenSecret?: string;
}

/** Options of `Check.crd`. */
export interface CrdCheckOptions {
  /**
   * A version that must be served.
   *
   * @default - any
   */
  readonly version?: string;
}

/** Options of `Check.resource`. Give `name` or `selector`, and at most one of `condition`, `jsonPath` and `absent`. */
export interface ResourceCheckOptions {
  /** Such as `apps/v1`. */
  readonly apiVersion: string;

  /** Such as `Deployment`. */
  readonly kind: string;

  /**
   * The kind's plural, for RBAC.
   *
   * @default - the usual English plural of `kind`
   */
  readonly plural?: string;

  /**
   * The namespace.
   *
   * @default - `default` with `name`, and every namespace with `selector`
   */
  readonly namespace?: string;

  /**
   * One object's name.
   *
   * @default - use `selector`
   */
  readonly name?: string;

  /**
   * A label selector, as kubectl takes it. Every match must pass.
   *
   * @default - use `name`
   */
  readonly selector?: string;

  /**
   * Such as `Available` or `Ready=False`.
   *
   * @default - the kind's own rule
   */
  readonly condition?: string;

  /**
   * A path in kubectl's dialect.
   *
   * @default - the kind's own rule
   */
  readonly jsonPath?: string;

  /**
   * What `jsonPath` must give.
   *
   * @default - anything but an empty result or `false`
   */
  readonly value?: string;

  /**
   * Wait until there is no such object.
   *
   * @default false
   */
  readonly absent?: boolean;
}
