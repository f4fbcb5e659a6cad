import { Stack, Token, type aws_iam, type interfaces } from 'aws-cdk-lib';
import { Construct, type IConstruct } from 'constructs';
import { Check } from './check';
import type { AfterOptions, EksGateProps, GuardOptions, HostnameOptions } from './options';
import { clusterOf } from './private/cluster';
import { GateResource, checkTimes } from './private/gate-resource';
import { HOSTNAME, hostnameSource } from './private/hostname';
import { placeFor } from './private/placement';
import { Planner } from './private/planner';
import { inferSource } from './private/sources';
import { stepOf, stepsIn } from './private/steps';

/**
 * Holds back whatever depends on it until there is proof that its checks pass.
 *
 * Its function, access and probes are worked out at synth, when every dependency is known.
 */
export class EksGate extends Construct {
  /**
   * The gate that opens once `upstream` works. Follow it with `before`.
   *
   * @param upstream a Helm chart, `AlbController`, add-on, service account, Pod Identity association, manifest or patch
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
   * Puts a gate on every dependency between the cluster's charts, manifests, patches, add-ons and service accounts.
   *
   * It covers the whole app or stage, and what is defined after this call too.
   */
  public static guard(cluster: interfaces.aws_eks.IClusterRef, options: GuardOptions = {}): void {
    checkTimes(cluster, options);
    Planner.of(cluster).guard(cluster, options);
  }

  /**
   * The hostname of a Service's or an Ingress's load balancer. Whatever uses it waits until there is one.
   *
   * @param upstream the manifest or Helm chart that makes the Service or Ingress
   */
  public static hostname(upstream: IConstruct, options: HostnameOptions = {}): string {
    const step = stepOf(upstream, stepsIn(upstream, 'chart').length > 0 ? 'chart' : 'manifest');
    const source = hostnameSource(step, options);
    const names = [options.service && 'Service', options.namespace, options.service ?? options.ingress];
    // A token's text differs between runs, and so cannot be part of an id.
    const role = [HOSTNAME, ...names.flatMap((it) => (it && !Token.isUnresolved(it) ? it : []))].join(':');
    const { scope, id } = placeFor(step, role);
    const existing = scope.node.tryFindChild(id);
    if (existing instanceof EksGate && names.every((name, index) => name === existing.hostnameOf?.[index])) {
      return existing.output(HOSTNAME);
    }
    if (existing) {
      throw new Error(`${upstream.node.path} has two hostnames that only tokens tell apart. Use Check.resource.`);
    }
    const cluster = options.cluster ?? clusterOf(step);
    const gate = new EksGate(scope, id, { ...options, cluster, checks: [Check._from(source)] });
    gate.hostnameOf = names;
    return gate.output(HOSTNAME);
  }

  /**
   * The role with which a cluster's gates in one stack call AWS, to name in a trust policy or to grant to.
   *
   * Call it after `guard`, or after making a gate.
   *
   * @param scope anything in that stack. Without it, the cluster's own stack.
   */
  public static functionRole(cluster: interfaces.aws_eks.IClusterRef, scope?: IConstruct): aws_iam.IRole {
    return Planner.of(scope ?? cluster).roleFor(Stack.of(scope ?? cluster), cluster);
  }

  /** `proven`, `observed` or `skipped`: the weakest evidence among the checks. */
  public readonly evidence: string;

  /** How long the last run waited. */
  public readonly waitedSeconds: number;

  /** What the last run saw. */
  public readonly summary: string;

  private readonly resource: GateResource;
  private hostnameOf?: (string | undefined)[];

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
    const repeated = this.resource.outputs.find((name, index, all) => all.indexOf(name) !== index);
    if (repeated) {
      throw new Error(`${this.node.path} has two outputs named ${repeated}.`);
    }
    if (props.bestEffort && this.resource.outputs.length > 0) {
      throw new Error(`${this.node.path} has outputs, which it could not give if \`bestEffort\` let it open.`);
    }
    Planner.of(this).expect(this);
  }

  /** The role with which this gate calls AWS, which the other gates of its cluster and stack share. */
  public get role(): aws_iam.IRole {
    return EksGate.functionRole(this.resource.cluster.construct, this);
  }

  /** A value that one of the checks read, by its name in that check's `outputs`. */
  public output(name: string): string {
    const { outputs } = this.resource;
    if (!outputs.includes(name)) {
      throw new Error(
        `${this.node.path} has no output named ${name}. Its checks give ${outputs.join(', ') || 'none'}.`,
      );
    }
    return this.resource.getAtt(name).toString();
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
