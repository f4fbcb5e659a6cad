import { AspectPriority, Aspects, type CfnResource, FeatureFlags, type IAspect, Stack, Stage } from 'aws-cdk-lib';
import { Construct, type IConstruct } from 'constructs';
import type { GuardOptions, WaitOptions } from '../options';
import type { ClusterRef } from './cluster';
import { copyable } from './copy';
import { GateResource, placeFor } from './gate-resource';
import { Graph, constructsIn } from './graph';
import { Guard } from './guard';
import { objectsOf } from './objects';
import { withProbes } from './probes';
import { Provider } from './provider';
import { manifestSource } from './sources';
import { is, isPodIdentityAgent, ownerOf, stepsIn, stepsOn } from './steps';
import { textOf } from './template';
import { triggerOf } from './trigger';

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

  private readonly guards = new Map<string, { cluster: ClusterRef; options: GuardOptions }>();
  private readonly admissions: { consumer: IConstruct; after: GateResource }[] = [];
  private cue?: IConstruct;
  private planned = false;

  private constructor(private readonly stage: Stage) {}

  public guard(cluster: ClusterRef, options: GuardOptions): void {
    const name = cluster.clusterRef.clusterName;
    if (this.guards.has(name)) {
      throw new Error(`${cluster.node.path} is already guarded. One EksGate.guard covers every stack.`);
    }
    this.guards.set(name, { cluster, options });
  }

  public admit(consumer: IConstruct, after: GateResource): void {
    this.admissions.push({ consumer, after });
  }

  public visit(construct: IConstruct): void {
    // Planning resolves lazy values, some of which then stay fixed, so other aspects go over the whole tree first.
    // Without stabilization they would never see what is added that late, and a permissions boundary is an aspect.
    const stabilizes = FeatureFlags.of(this.stage).isEnabled('@aws-cdk/core:aspectStabilization') ?? true;
    this.cue ??= stabilizes ? constructsIn(this.stage).pop() : construct;
    if (construct === this.cue && !this.planned) {
      this.planned = true;
      this.plan();
    }
  }

  private get gates(): GateResource[] {
    return constructsIn(this.stage).filter((construct) => construct instanceof GateResource);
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
    for (const gate of gates) {
      const steps = stepsOn(this.stage, gate.cluster.name);
      refuseStrangers(gate, steps, graph);
      gate.checks = withProbes(gate, steps, graph);
      const specs = (checks: typeof gate.checks): unknown[] | undefined =>
        checks.length > 0 ? checks.map((check) => check.spec) : undefined;
      const properties = {
        Checks: specs(gate.checks),
        DeleteChecks: specs(gate.deleteChecks),
        Trigger: triggerOf(gate, steps, graph),
      };
      for (const [name, value] of Object.entries(properties)) {
        gate.addPropertyOverride(name, value);
      }
    }

    const providers = groupByFunction(gates).map((sharing) => new Provider(sharing, graph));
    refuseSharedMappings(providers);
    const complete = new Graph(this.stage);
    for (const provider of providers) {
      provider.order(this.stage, complete);
    }
    refuseCycles(gates, complete);
  }

  private addGates(): void {
    for (const { consumer, after } of this.admissions) {
      for (const manifest of stepsIn(consumer, 'manifest')) {
        if (textOf(manifest, 'ClusterName') === after.cluster.name) {
          this.addManifestGate(manifest, after.cluster.construct, after.options);
        }
      }
    }
    for (const { cluster, options } of this.guards.values()) {
      for (const manifest of new Guard(this.stage, cluster, options).place()) {
        this.addManifestGate(manifest, cluster, options);
      }
    }
  }

  private addManifestGate(manifest: CfnResource, cluster: ClusterRef, options: WaitOptions): void {
    if (copyable(objectsOf(manifest)).length > 0 && !this.gates.some((gate) => gate.consumer === manifest)) {
      const { scope, id } = placeFor(manifest, 'Admitted');
      new GateResource(new Construct(scope, id), { cluster, options, checks: [manifestSource(manifest)] });
    }
  }

  private orderGates(gates: GateResource[]): void {
    const graph = new Graph(this.stage);
    for (const gate of gates) {
      const { consumer } = gate;
      if (consumer) {
        const needs = graph.needs(consumer);
        gate.node.addDependency(
          ...needs.filter((need) => !(need instanceof GateResource && need.consumer === consumer)),
        );
        consumer.node.addDependency(gate);
      }
    }
    // CDK adds the agent for a Pod Identity account, and lets nothing wait for it.
    const ordered = new Graph(this.stage);
    for (const gate of gates.filter(({ checks }) => checks.some(({ spec }) => spec.Type === 'PodIdentity'))) {
      for (const agent of stepsOn(this.stage, gate.cluster.name).filter(isPodIdentityAgent)) {
        ordered.tryOrder(gate, agent);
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
  for (const provider of providers.filter(({ mapping }) => mapping)) {
    const rival = providers.find((other) => other !== provider && other.mapping === provider.mapping);
    if (rival) {
      throw new Error(
        `${Stack.of(provider).node.path} and ${Stack.of(rival).node.path} would both let the same \`role\` into the ` +
          'cluster. Map it once yourself, and pass `kubernetesGroup` and `access: GateAccess.RBAC_ONLY`.',
      );
    }
  }
}

/** CDK would only warn, and CloudFormation refuse the template later. */
function refuseCycles(gates: GateResource[], graph: Graph): void {
  for (const gate of gates) {
    const cycle = graph.cycleThrough(gate);
    if (cycle) {
      throw new Error(
        `${gate.owner.node.path} would wait for itself:\n  ${cycle.join('\n  -> ')}\n` +
          'Charts and manifests are children of their cluster. Depend on the one that you mean, not on the whole.',
      );
    }
  }
}

/** A manifest's gate waits for all that the manifest needs, which may include work that another dependant sets off. */
function refuseStrangers(gate: GateResource, steps: CfnResource[], graph: Graph): void {
  const { consumer } = gate;
  if (!consumer) {
    return;
  }
  const stranger = steps
    .filter((step) => step !== consumer && !is(step, 'association'))
    .find((step) => graph.needs(step).includes(gate) && !graph.waitsFor(step, consumer));
  if (stranger) {
    const served = ownerOf(consumer).node.path;
    throw new Error(
      `${gate.owner.node.path} serves ${served} alone, but ${ownerOf(stranger).node.path} depends on it too. ` +
        `Depend on ${served} instead.`,
    );
  }
}
