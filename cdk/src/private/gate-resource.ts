import { CfnResource, Duration, RemovalPolicy, Stack } from 'aws-cdk-lib';
import type { Construct, IConstruct } from 'constructs';
import type { GateOptions, WaitOptions } from '../options';
import { Cluster, type ClusterRef } from './cluster';
import { resourcesIn } from './graph';
import { DEFAULT_TIMEOUT_SECONDS, MAX_CHECKS, MAX_TIMEOUT_SECONDS } from './needs.generated';
import type { BoundCheck, CheckSource } from './spec';

// Time for the function to start and to reply, so that its reason arrives before CloudFormation gives up.
const REPLY_SECONDS = 60;

export interface GateResourceProps {
  readonly cluster: ClusterRef;
  readonly options: GateOptions;
  readonly checks: CheckSource[];
  readonly deleteChecks?: CheckSource[];
  /** Made by `guard`, which cannot know whether a chart has any webhook, and knows which manifests can share a gate. */
  readonly speculative?: boolean;
  readonly isGuess?: boolean;
  /** No change to another step is a reason to run it again. */
  readonly runsOnce?: boolean;
}

/** A `Custom::EksGate`. The planner fills in its function, checks and trigger. */
export class GateResource extends CfnResource {
  public readonly owner: Construct;
  public readonly cluster: Cluster;
  public readonly options: GateOptions;
  public readonly speculative: boolean;
  public readonly runsOnce: boolean;
  public readonly timeoutSeconds: number;
  /** The manifests that this gate speaks for. */
  public readonly consumers: CfnResource[];
  /** Only edges that `guard` guessed lead through it, so it must not fail the stack. */
  public isGuess: boolean;
  public checks: BoundCheck[] = [];
  public deleteChecks: BoundCheck[] = [];

  private readonly props: GateResourceProps;

  public constructor(owner: Construct, props: GateResourceProps) {
    const { options } = props;
    const cluster = new Cluster(props.cluster);
    checkTimes(owner, options);
    const timeoutSeconds = timeoutOf(options);
    // A ServiceToken cannot change. With the key in its id, a gate is replaced whenever its function is.
    super(owner, cluster.key, {
      type: 'Custom::EksGate',
      properties: {
        ServiceTimeout: timeoutSeconds + REPLY_SECONDS,
        ClusterName: cluster.name,
        Timeout: format(options.timeout),
        StableFor: format(options.stableFor),
        DeleteStableFor: format(options.deleteStableFor),
        RequireProof: options.requireProof,
        AssumeRoleArn: options.assumeRole?.roleRef.roleArn,
        ExternalId: options.externalId,
        Region: options.region,
      },
    });
    this.owner = owner;
    this.cluster = cluster;
    this.options = options;
    this.props = props;
    this.timeoutSeconds = timeoutSeconds;
    this.runsOnce = props.runsOnce ?? false;
    this.speculative = props.speculative ?? false;
    this.isGuess = props.isGuess ?? false;
    owner.node.defaultChild = this;
    this.applyRemovalPolicy(RemovalPolicy.DESTROY);
    this.node.addDependency(...props.checks.flatMap((source) => source.upstream));

    this.consumers = [...new Set(props.checks.flatMap((source) => source.consumers ?? []))];
    const [consumer, ...others] = this.consumers;
    if (others.length > 0 && !this.speculative) {
      throw new Error(`${owner.node.path} checks several manifests, and one may need another. Give each its own gate.`);
    }
    if (consumer && Stack.of(consumer) !== this.stack) {
      throw new Error(
        `${owner.node.path} must be in ${Stack.of(consumer).node.path}, with the manifest that it checks.`,
      );
    }
    this.shareCondition();
  }

  /** The resources that the checks were made from. */
  public get subjects(): CfnResource[] {
    return this.props.checks.flatMap((source) => source.upstream.flatMap(resourcesIn));
  }

  /** The names of the values that the checks return. */
  public get outputs(): string[] {
    return this.props.checks.flatMap((source) => source.outputs ?? []);
  }

  /** Reads the checks off their constructs. */
  public bind(): void {
    const bound = (sources: CheckSource[] = []): BoundCheck[] =>
      sources.flatMap((source) => source.bind(this.owner)).map((it) => ({ ...it, plurals: this.options.plurals }));
    this.checks = bound(this.props.checks);
    this.deleteChecks = bound(this.props.deleteChecks);
    if (Math.max(this.checks.length, this.deleteChecks.length) > MAX_CHECKS) {
      throw new Error(`${this.owner.node.path} has more than ${String(MAX_CHECKS)} checks. Split it.`);
    }
    this.shareCondition();
  }

  /** Without this, a gate would wait for a chart that its condition left out. */
  private shareCondition(): void {
    const subject = [...this.consumers, ...this.subjects].find((r) => r.stack === this.stack && r.cfnOptions.condition);
    this.cfnOptions.condition ??= subject?.cfnOptions.condition;
  }
}

function secondsOf(duration?: Duration): number | undefined {
  return duration && duration.toMilliseconds() / 1000;
}

function format(duration?: Duration): string | undefined {
  const seconds = secondsOf(duration);
  return seconds === undefined ? undefined : `${String(Math.ceil(seconds))}s`;
}

export function timeoutOf(options: WaitOptions): number {
  return Math.ceil(secondsOf(options.timeout) ?? DEFAULT_TIMEOUT_SECONDS);
}

export function checkTimes(scope: IConstruct, options: GateOptions): void {
  if ([options.timeout, options.stableFor, options.deleteStableFor].some((duration) => duration?.isUnresolved())) {
    throw new Error(
      `${scope.node.path}: \`timeout\` and \`stableFor\` must be known at synth. Pass a Duration made from a plain number.`,
    );
  }
  const timeout = timeoutOf(options);
  if (timeout < 1 || timeout > MAX_TIMEOUT_SECONDS) {
    throw new Error(
      `${scope.node.path}: \`timeout\` must be between 1 second and ${String(MAX_TIMEOUT_SECONDS / 60)} minutes.`,
    );
  }
  for (const name of ['stableFor', 'deleteStableFor'] as const) {
    if (Math.ceil(secondsOf(options[name]) ?? 0) >= timeout) {
      const limit = Duration.seconds(timeout).toHumanString();
      throw new Error(`${scope.node.path}: \`${name}\` must be less than \`timeout\`, which is ${limit}.`);
    }
  }
  if (options.externalId && !options.assumeRole) {
    throw new Error(`${scope.node.path}: \`externalId\` needs \`assumeRole\`.`);
  }
}
