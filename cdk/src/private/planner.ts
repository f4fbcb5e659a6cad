import {
  AspectPriority,
  Aspects,
  type CfnResource,
  FeatureFlags,
  type IAspect,
  Stack,
  Stage,
  type aws_iam,
} from 'aws-cdk-lib';
import { Construct, type IConstruct } from 'constructs';
import type { GuardOptions } from '../options';
import { addressIn, isSameCluster, mayShareEnvironment } from './address';
import { keepLogicalId, protectUnlistedRoles } from './aws-auth';
import { isPodIdentityAgent } from './catalog';
import { Cluster, type ClusterRef } from './cluster';
import { copyable } from './copy';
import { refuseCycles, refuseStrangers } from './cycles';
import { keepExportsFor } from './exports';
import { GateResource } from './gate-resource';
import { Graph, constructsIn } from './graph';
import { guard } from './guard';
import { Survey } from './guard/survey';
import { objectsOf } from './objects';
import { childOf, placeFor, rootStackOf } from './placement';
import { withProbes } from './probes';
import { Provider } from './provider';
import { Settings } from './settings';
import { admissionSource } from './sources';
import { stepsIn, stepsOn } from './steps';
import { isSynthesized } from './template';
import { triggerOf } from './trigger';

interface Guarded {
  readonly cluster: Cluster;
  readonly options: GuardOptions;
}

/** Completes every gate of a stage at synth, once the app has declared all its constructs and dependencies. */
export class Planner implements IAspect {
  public static of(scope: IConstruct): Planner {
    const stage = Stage.isStage(scope) ? scope : Stage.of(scope);
    if (!stage) {
      throw new Error(`${scope.node.path} is not part of an App.`);
    }
    const aspects = Aspects.of(stage);
    const own = aspects.all.find((aspect) => aspect instanceof Planner);
    const planner = own ?? new Planner(stage);
    if (!own) {
      aspects.add(planner, { priority: AspectPriority.DEFAULT });
    }
    return planner;
  }

  private readonly guards: Guarded[] = [];
  /** The roles that were asked for before their function's settings were final. */
  private readonly givenRoles: { stack: Stack; cluster: Cluster; role: aws_iam.IRole }[] = [];
  private readonly steps = new Map<ClusterRef, CfnResource[]>();
  private readonly admissions: { consumer: IConstruct; after: GateResource }[] = [];
  private cue?: IConstruct;
  private planned = false;

  private constructor(private readonly stage: Stage) {
    const problem = "EksGate's aspect never finished, so no gate works. Another aspect has removed it or @EksGatePlan.";
    stage.node.addValidation({ validate: () => (this.planned ? [] : [problem]) });
  }

  /** Refuses what comes too late to be planned. */
  public expect(owner: IConstruct): void {
    if (this.planned || isSynthesized(this.stage)) {
      throw new Error(
        `${owner.node.path} can get no gate, because its stage has been synthesized. Call EksGate.guard and make ` +
          'gates before `pipeline.addStage(stage)` or `stage.synth()`, and not from an aspect.',
      );
    }
  }

  public guard(construct: ClusterRef, options: GuardOptions): void {
    const cluster = new Cluster(construct);
    if (this.guards.some((other) => isSameCluster(other.cluster.address, cluster.address))) {
      throw new Error(`${construct.node.path} is already guarded. One EksGate.guard covers every stack.`);
    }
    this.guards.push({ cluster, options });
    this.expect(construct);
  }

  public roleFor(stack: Stack, construct: ClusterRef): aws_iam.IRole {
    const cluster = new Cluster(construct);
    const { role } = this.settingsIn(stack, cluster);
    this.givenRoles.push({ stack, cluster, role });
    return role;
  }

  public admit(consumer: IConstruct, after: GateResource): void {
    this.admissions.push({ consumer, after });
  }

  public visit(construct: IConstruct): void {
    // Planning resolves lazy values, some of which then stay fixed, so other aspects go over the whole tree first.
    // Without stabilization they would never see what is added that late, and a permissions boundary is an aspect.
    const stabilizes = FeatureFlags.of(this.stage).isEnabled('@aws-cdk/core:aspectStabilization') ?? true;
    // The first visit is to the stage. A child that is added then is visited last, whatever other aspects remove.
    this.cue ??= stabilizes ? childOf(this.stage, '@EksGatePlan') : construct;
    if (construct === this.cue && !this.planned) {
      this.planned = true;
      this.plan();
    }
  }

  private get gates(): GateResource[] {
    return constructsIn(this.stage).filter((construct) => construct instanceof GateResource);
  }

  /** The settings of a function, from the gates that it has so far and from the `guard` that may add more. */
  private settingsIn(stack: Stack, cluster: Cluster): Settings {
    const guards = this.guards
      .filter(
        (guarded) => guarded.cluster.key === cluster.key && isSameCluster(guarded.cluster.address, cluster.address),
      )
      .map(({ options }) => ({ owner: cluster.construct, options }));
    const [first, ...others] = [
      ...this.gates.filter((it) => it.stack === stack && it.cluster.key === cluster.key),
      ...guards,
    ];
    if (!first) {
      throw new Error(
        `${stack.node.path} has no gate for ${cluster.construct.node.path}. Make one, or call EksGate.guard.`,
      );
    }
    return new Settings(stack, cluster, [first, ...others]);
  }

  /** The user's steps on a gate's cluster. Ask before any access is installed, since the answer is kept. */
  private stepsFor({ cluster }: GateResource): CfnResource[] {
    const steps = this.steps.get(cluster.construct) ?? stepsOn(this.stage, cluster.address);
    this.steps.set(cluster.construct, steps);
    return steps;
  }

  private plan(): void {
    this.addGates();
    const gates = this.gates;
    for (const gate of gates) {
      gate.bind();
    }
    this.orderGates(gates);

    const graph = new Graph(this.stage);
    refuseCycles(gates, graph);
    const functions = groupByFunction(gates).map((sharing) => ({
      sharing,
      settings: new Settings(sharing[0].stack, sharing[0].cluster, sharing),
    }));
    for (const { sharing, settings } of functions) {
      for (const gate of sharing) {
        this.fillIn(gate, settings, graph);
      }
    }

    const providers = functions.map(({ sharing, settings }) => new Provider(settings, sharing, graph));
    refuseSharedMappings(providers);
    this.refuseStaleRoles(providers);
    const complete = new Graph(this.stage);
    for (const provider of providers) {
      provider.order(this.stage, complete);
    }
    refuseCycles(gates, complete);
    for (const guarded of this.guards) {
      this.keepExports(guarded, providers, graph);
    }
    // A deployed stack may import kubectl's provider for its gates' RBAC, and that export must outlive the upgrade.
    for (const { settings } of providers.filter((it) => it.settings.mode === 'KUBECTL')) {
      keepExportsFor(settings, undefined, true);
    }
    for (const cluster of this.clusters) {
      keepLogicalId(cluster, () => new Graph(this.stage));
    }
  }

  private fillIn(gate: GateResource, settings: Settings, graph: Graph): void {
    const steps = this.stepsFor(gate);
    refuseStrangers(gate, steps, graph);
    // With kubectl's access the handler finds its own probes.
    if (settings.mode !== 'KUBECTL' || gate.options.assumeRole) {
      gate.checks = withProbes(gate, steps, graph);
    }
    const specs = (checks: typeof gate.checks): unknown[] | undefined =>
      checks.length > 0 ? checks.map((check) => check.spec) : undefined;
    const properties = {
      Checks: specs(gate.checks),
      DeleteChecks: specs(gate.deleteChecks),
      Trigger: gate.runsOnce ? undefined : triggerOf(gate, steps, graph),
      BestEffort: gate.isGuess ? true : gate.options.bestEffort,
    };
    for (const [name, value] of Object.entries(properties)) {
      gate.addPropertyOverride(name, value);
    }
  }

  /** Each cluster that is guarded or has a gate, once. */
  private get clusters(): Cluster[] {
    return [...new Map([...this.guards, ...this.gates].map(({ cluster }) => [cluster.construct, cluster])).values()];
  }

  private addGates(): void {
    for (const { consumer, after } of this.admissions) {
      for (const manifest of stepsIn(consumer, 'manifest')) {
        const { cluster, options } = after;
        const isWanted = isSameCluster(addressIn(manifest), cluster.address) && !this.admitted.includes(manifest);
        if (isWanted && copyable(objectsOf(manifest)).length > 0) {
          const { scope, id } = placeFor(manifest, 'Admitted');
          const checks = [admissionSource([manifest])];
          new GateResource(new Construct(scope, id), { cluster: cluster.construct, options, checks });
        }
      }
    }
    for (const { cluster, options } of this.guards) {
      guard(new Survey(this.stage, cluster, options, (stack) => this.settingsIn(stack, cluster)), this.admitted);
    }
    for (const cluster of this.clusters) {
      const callers = [...this.guards, ...this.gates].filter((it) => it.cluster.construct === cluster.construct);
      const hasOwnAccess = callers.some(({ options }) => options.role ?? options.access);
      if (!hasOwnAccess && callers.some(({ options }) => !options.assumeRole)) {
        protectUnlistedRoles(cluster);
      }
    }
  }

  /** The manifests that a gate speaks for. */
  private get admitted(): CfnResource[] {
    return this.gates.flatMap((gate) => gate.consumers);
  }

  private orderGates(gates: GateResource[]): void {
    const graph = new Graph(this.stage);
    for (const gate of gates) {
      for (const consumer of gate.consumers) {
        const isPeer = (need: CfnResource): boolean =>
          need instanceof GateResource && need.consumers.includes(consumer);
        gate.node.addDependency(...graph.needs(consumer).filter((need) => !isPeer(need)));
        consumer.node.addDependency(gate);
      }
    }
    // CDK adds the agent for a Pod Identity account, and lets nothing wait for it.
    const ordered = new Graph(this.stage);
    for (const gate of gates.filter(({ checks }) => checks.some(({ spec }) => spec.Type === 'PodIdentity'))) {
      for (const agent of this.stepsFor(gate).filter(isPodIdentityAgent)) {
        ordered.tryOrder(gate, agent);
      }
    }
  }

  private refuseStaleRoles(providers: Provider[]): void {
    for (const { stack, cluster, role } of this.givenRoles) {
      const { settings } = providers.find((it) => it.serves(stack, cluster)) ?? {};
      if (settings && settings.role !== role) {
        throw new Error(
          `The function's role in ${stack.node.path} was read before a later gate changed it with \`role\` or ` +
            '`access`. Pass those to the first gate.',
        );
      }
    }
  }

  /** Any stack that uses the cluster or comes after it may gain its first gate, or lose its last, with any edit. */
  private keepExports({ cluster, options }: Guarded, providers: Provider[], graph: Graph): void {
    const home = rootStackOf(cluster.stack);
    const users = stepsOn(this.stage, cluster.address).map(({ stack }) => stack);
    const stacks = constructsIn(this.stage)
      .filter((construct) => Stack.isStack(construct))
      .filter((stack) => users.includes(stack) || (!stack.nested && graph.waitsFor(stack, home)))
      .filter(
        (stack) => rootStackOf(stack) !== home && !graph.waitsFor(home, stack) && mayShareEnvironment(stack, home),
      );
    for (const stack of stacks) {
      const settings = this.settingsIn(stack, cluster);
      if (!settings.obstacle) {
        const hasFunction = providers.some((provider) => provider.serves(stack, cluster));
        keepExportsFor(settings, options.assumeRole?.roleRef.roleArn, hasFunction);
      }
    }
  }
}

function groupByFunction(gates: GateResource[]): [GateResource, ...GateResource[]][] {
  const groups = new Map<string, [GateResource, ...GateResource[]]>();
  for (const gate of gates) {
    const key = `${Stack.of(gate).node.path} ${gate.cluster.key}`;
    const earlier = groups.get(key);
    groups.set(key, earlier ? [...earlier, gate] : [gate]);
  }
  return [...groups.values()];
}

function refuseSharedMappings(providers: Provider[]): void {
  for (const provider of providers) {
    const rival = providers.find((other) => other !== provider && other.collidesWith(provider));
    if (rival) {
      throw new Error(
        `${provider.settings.stack.node.path} and ${rival.settings.stack.node.path} would both let the same ` +
          '`role` into the cluster. Map it once yourself, and pass `kubernetesGroup` and `access: GateAccess.RBAC_ONLY`.',
      );
    }
  }
}
