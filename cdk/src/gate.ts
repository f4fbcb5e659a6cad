import { Token, type interfaces } from 'aws-cdk-lib';
import { Construct, type IConstruct } from 'constructs';
import { Check } from './check';
import type { AfterOptions, EksGateProps, GuardOptions } from './options';
import { clusterOf } from './private/cluster';
import { GateResource, checkTimes, placeFor } from './private/gate-resource';
import { Planner } from './private/planner';
import { inferSource } from './private/sources';

/**
 * Holds back whatever depends on it until there is proof that its checks pass.
 *
 * Its function, access and probes are worked out at synth, when every dependency is known.
 */
export class EksGate extends Construct {
  /**
   * The gate that opens once `upstream` works. Follow it with `before`.
   *
   * @param upstream a Helm chart, `AlbController`, add-on, service account, Pod Identity association or manifest
   */
  public static after(upstream: IConstruct, options: AfterOptions = {}): EksGate {
    const { source, subject, step } = inferSource(upstream, options);
    const { scope, id } = placeFor(subject, 'Ready');
    const existing = scope.node.tryFindChild(id);
    if (existing instanceof EksGate) {
      if (Object.values(options).some((value) => value !== undefined)) {
        throw new Error(`${upstream.node.path} already has a gate. Pass the options to the first EksGate.after.`);
      }
      return existing;
    }
    const cluster = options.cluster ?? clusterOf(step);
    return new EksGate(scope, id, { ...options, cluster, checks: [Check._from(source)] });
  }

  /**
   * Puts a gate on every dependency between the cluster's charts, manifests, add-ons and service accounts.
   *
   * It covers the whole app or stage, and what is defined after this call too.
   */
  public static guard(cluster: interfaces.aws_eks.IClusterRef, options: GuardOptions = {}): void {
    checkTimes(cluster, options);
    Planner.of(cluster).guard(cluster, options);
  }

  /** `proven`, `observed` or `skipped`: the weakest evidence among the checks. */
  public readonly evidence: string;

  /** How long the last run waited. */
  public readonly waitedSeconds: number;

  /** What the last run saw. */
  public readonly summary: string;

  private readonly resource: GateResource;

  public constructor(scope: Construct, id: string, props: EksGateProps) {
    super(scope, id);
    if (props.checks.length === 0) {
      throw new Error(`${this.node.path} needs at least one check.`);
    }
    this.resource = new GateResource(this, {
      cluster: props.cluster,
      options: props,
      checks: props.checks.map((check) => check._source),
      deleteChecks: props.deleteChecks?.map((check) => check._source),
    });
    this.evidence = this.resource.getAtt('Evidence').toString();
    this.waitedSeconds = Token.asNumber(this.resource.getAtt('WaitedSeconds'));
    this.summary = this.resource.getAtt('Summary').toString();
    Planner.of(this);
  }

  /** Makes each consumer wait for this gate, and each manifest among them also until it would be admitted. */
  // eslint-disable-next-line @typescript-eslint/prefer-return-this-type -- jsii has no `this` type
  public before(...consumers: IConstruct[]): EksGate {
    for (const consumer of consumers) {
      consumer.node.addDependency(this);
      Planner.of(this).admit(consumer, this.resource);
    }
    return this;
  }
}
