import { Stack, Token } from 'aws-cdk-lib';
import type { IConstruct } from 'constructs';
import type {
  AddonCheckOptions,
  CrdCheckOptions,
  EnforceOptions,
  IdentityCheckOptions,
  ObjectsCheckOptions,
  OperatorCheckOptions,
  ReleaseOptions,
  ResourceCheckOptions,
  ServiceAccountCheckOptions,
  WebhookCheckOptions,
} from './check-options';
import { objectsCheck } from './private/copy';
import { isCrdName } from './private/kinds';
import {
  addonSource,
  chartSource,
  identitySource,
  manifestSource,
  operatorSpec,
  probeResourcesOf,
} from './private/sources';
import type { BoundCheck, CheckSource } from './private/spec';
import { stepOf } from './private/steps';

/**
 * Something that a gate waits for.
 *
 * A check made from a construct also makes the gate depend on that construct, and run again when it changes.
 */
export class Check {
  /** A chart's workloads have rolled out, its CRDs are served and its webhooks answer. Also takes an `AlbController`. */
  public static helmChart(chart: IConstruct, options: ReleaseOptions = {}): Check {
    return new Check(chartSource(stepOf(chart, 'chart'), options));
  }

  /**
   * An EKS add-on works.
   *
   * Knows `adot`, `amazon-cloudwatch-observability`, `cert-manager`, `eks-pod-identity-agent` and `metrics-server`.
   * Any other needs `namespace`.
   */
  public static addon(addon: IConstruct, options: AddonCheckOptions = {}): Check {
    return new Check(addonSource(stepOf(addon, 'addon'), options));
  }

  /** Pods of a `ServiceAccount` or `CfnPodIdentityAssociation` get its role, by Pod Identity or IRSA as it is set up. */
  public static identity(account: IConstruct, options: EnforceOptions = {}): Check {
    return new Check(identitySource(account, options));
  }

  /**
   * A `KubernetesManifest` would be admitted now.
   *
   * The gate takes over that manifest's dependencies, and the manifest waits for the gate. Nothing else may.
   */
  public static manifest(manifest: IConstruct): Check {
    return new Check(manifestSource(stepOf(manifest, 'manifest')));
  }

  /** These Kubernetes objects would be admitted now. The gate must depend on whatever they need. */
  public static objects(objects: Record<string, unknown>[], options: ObjectsCheckOptions = {}): Check {
    return new Check({
      upstream: [],
      bind: (gate) => [objectsCheck(gate, Stack.of(gate).toJsonString(objects), options.namespace)],
    });
  }

  /** The admission webhooks behind a Service, or in a configuration, answer a dry run. */
  public static webhook(options: WebhookCheckOptions): Check {
    const { namespace, service, configuration } = options;
    if (configuration ? (namespace ?? service) : !(namespace && service)) {
      throw new Error('Check.webhook needs either `namespace` and `service`, or `configuration`.');
    }
    return Check.of({
      spec: {
        Type: 'Webhook',
        Namespace: namespace,
        Service: service,
        Configuration: configuration,
        ProbeResources: probeResourcesOf(options),
      },
    });
  }

  /** An operator that was installed by other means works. */
  public static operator(options: OperatorCheckOptions): Check {
    return Check.of({ spec: operatorSpec(options) });
  }

  /** The association exists, the agent runs, and a dry-run Pod comes back with credentials. */
  public static podIdentity(options: IdentityCheckOptions): Check {
    return Check.ofIdentity('PodIdentity', options);
  }

  /** The account carries the role's annotation, and a dry-run Pod gets that role. */
  public static irsa(options: IdentityCheckOptions): Check {
    return Check.ofIdentity('Irsa', options);
  }

  /** A ServiceAccount exists, and its token Secret is filled in. */
  public static serviceAccount(options: ServiceAccountCheckOptions): Check {
    const { namespace, name, tokenSecret } = options;
    return Check.of({ spec: { Type: 'ServiceAccount', Namespace: namespace, Name: name, TokenSecret: tokenSecret } });
  }

  /** A CRD, such as `certificates.cert-manager.io`, is established and served. */
  public static crd(name: string, options: CrdCheckOptions = {}): Check {
    if (!isCrdName(name)) {
      throw new Error('Check.crd needs a plain name like issuers.cert-manager.io, to derive RBAC from.');
    }
    return Check.of({ spec: { Type: 'Crd', Name: name, Version: options.version } });
  }

  /** Any object is ready, has a condition or a value, or is gone. */
  public static resource(options: ResourceCheckOptions): Check {
    if (!options.name === !options.selector) {
      throw new Error('Check.resource needs either `name` or `selector`.');
    }
    if ([options.condition, options.jsonPath, options.absent].filter(Boolean).length > 1) {
      throw new Error('Check.resource takes at most one of `condition`, `jsonPath` and `absent`.');
    }
    if (options.value !== undefined && !options.jsonPath) {
      throw new Error('Check.resource takes `value` only with `jsonPath`.');
    }
    if (
      options.apiVersion === 'v1' &&
      options.kind === 'Secret' &&
      (options.jsonPath ?? options.selector ?? options.condition)
    ) {
      throw new Error(
        'Check.resource reads a Secret by `name` and as metadata alone, so it takes no other test than `absent`.',
      );
    }
    if (Token.isUnresolved(options.apiVersion + options.kind) || !/^[a-z0-9-]+$/.test(options.plural ?? 'none')) {
      throw new Error('Check.resource needs `apiVersion`, `kind` and `plural` as plain names, to derive RBAC from.');
    }
    return Check.of({
      plural: options.plural,
      spec: {
        Type: 'Resource',
        ApiVersion: options.apiVersion,
        Kind: options.kind,
        Namespace: options.namespace,
        Name: options.name,
        Selector: options.selector,
        Condition: options.condition,
        JsonPath: options.jsonPath,
        Value: options.value,
        Absent: options.absent,
      },
    });
  }

  /** @internal */
  public static _from(source: CheckSource): Check {
    return new Check(source);
  }

  private static of(check: BoundCheck): Check {
    return new Check({ upstream: [], bind: () => [check] });
  }

  private static ofIdentity(type: 'PodIdentity' | 'Irsa', options: IdentityCheckOptions): Check {
    const { namespace, serviceAccount, role, enforce } = options;
    return Check.of({
      enforce,
      spec: { Type: type, Namespace: namespace, ServiceAccount: serviceAccount, RoleArn: role?.roleRef.roleArn },
    });
  }

  /** @internal */
  public readonly _source: CheckSource;

  private constructor(source: CheckSource) {
    this._source = source;
  }
}
