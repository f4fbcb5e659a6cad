import { CfnOutput, CfnResource, Stack, Stage } from 'aws-cdk-lib';
import type { IConstruct } from 'constructs';
import { rootStackOf } from './placement';
import { propertiesOf, resolve } from './template';

/** What CloudFormation orders. A stack stands for the moment when all of it is done. */
type Unit = CfnResource | Stack;

/** The moment when a stack may begin. */
class Start {
  public constructor(public readonly stack: Stack) {}
}

type Vertex = Unit | Start;

/** A construct and everything in it, but for stages, which are deployed on their own. */
export function constructsIn(root: IConstruct): IConstruct[] {
  return [root, ...root.node.children.filter((child) => !Stage.isStage(child)).flatMap(constructsIn)];
}

export function resourcesIn(root: IConstruct): CfnResource[] {
  return constructsIn(root).filter((construct) => CfnResource.isCfnResource(construct));
}

/**
 * The order in which a stage deploys: construct and resource dependencies, references, and the order of stacks.
 *
 * It is a snapshot. Only `add` and `tryOrder` keep it up to date.
 */
export class Graph {
  private readonly edges = new Map<Vertex, Set<Vertex>>();
  private readonly starts = new Map<Stack, Start>();
  private readonly nested = new Map<CfnResource, Stack>();
  private readonly closures = new Map<Vertex, Set<Vertex>>();
  private readonly exporters = new Map<string | undefined, Stack>();
  /** By root stack: the names in `Fn.importValue`, from which CDK learns no order. */
  private readonly imports = new Map<Stack, string[]>();

  public constructor(stage: Stage) {
    const constructs = constructsIn(stage);
    for (const output of constructs.filter((construct) => construct instanceof CfnOutput)) {
      this.exporters.set(output.exportName, rootStackOf(output));
    }
    for (const stack of constructs.filter((construct) => Stack.isStack(construct))) {
      this.successors(stack).add(this.start(stack));
      if (stack.nestedStackResource) {
        this.nested.set(stack.nestedStackResource, stack);
      }
    }
    for (const construct of constructs) {
      const targets = construct.node.dependencies.flatMap((target) => this.unitsIn(target));
      if (Stack.isStack(construct)) {
        targets.push(...construct.dependencies);
      }
      if (CfnResource.isCfnResource(construct)) {
        this.contain(this.unit(construct), Stack.of(construct));
        targets.push(...construct.obtainDependencies(), ...this.referencedBy(construct));
      }
      for (const source of targets.length > 0 ? this.unitsIn(construct) : []) {
        for (const target of targets) {
          this.connect(source, target);
        }
      }
    }
  }

  /** Takes in a resource that was made after the snapshot, with the dependencies that were declared on it. */
  public add(resource: CfnResource): void {
    this.contain(resource, resource.stack);
    for (const target of resource.node.dependencies.flatMap((it) => this.unitsIn(it))) {
      this.connect(resource, target);
    }
    this.closures.clear();
  }

  /** Whether `later` starts only once `earlier` is done. */
  public waitsFor(later: Unit, earlier: Unit): boolean {
    return this.closure(later).has(earlier);
  }

  /** What `resource` waits for directly, in its own stack. */
  public needs(resource: CfnResource): CfnResource[] {
    return [...this.successors(resource)].flatMap((vertex) => {
      if (vertex instanceof Start) {
        return [];
      }
      return (Stack.isStack(vertex) ? vertex.nestedStackResource : vertex) ?? [];
    });
  }

  /** Whether `later` can be made to wait for `earlier`: without a cycle, and not for something that may be left out. */
  public canOrder(later: CfnResource, earlier: CfnResource): boolean {
    const edge = this.lift(later, earlier);
    const { condition } = earlier.cfnOptions;
    const mayBeMissing = condition && later.stack === earlier.stack && condition !== later.cfnOptions.condition;
    const isImported = this.imports
      .get(rootStackOf(earlier))
      ?.some((name) => this.exporters.get(name) === rootStackOf(later) && rootStackOf(later) !== rootStackOf(earlier));
    if (!edge || this.closure(edge.to).has(edge.from)) {
      return false;
    }
    return (!mayBeMissing && !isImported) || this.waitsFor(later, earlier);
  }

  /** Makes `later` wait for `earlier`, if it can. */
  public tryOrder(later: CfnResource, earlier: CfnResource): boolean {
    if (!this.canOrder(later, earlier)) {
      return false;
    }
    if (!this.waitsFor(later, earlier)) {
      later.node.addDependency(earlier);
      this.connect(later, earlier);
      this.closures.clear();
    }
    return true;
  }

  /** `tryOrder`, for an order that is not worth making one stack depend on another. */
  public tryOrderInStack(later: CfnResource, earlier: CfnResource): boolean {
    return rootStackOf(later) === rootStackOf(earlier) ? this.tryOrder(later, earlier) : this.waitsFor(later, earlier);
  }

  /** The construct paths along a shortest cycle through `resource`, if there is one. */
  public cycleThrough(resource: CfnResource): string[] | undefined {
    const paths = new Map<Vertex, string[]>([[resource, [resource.node.path]]]);
    for (const [vertex, path] of paths) {
      for (const next of this.successors(vertex)) {
        const longer = [...path, (next instanceof Start ? next.stack : next).node.path];
        if (next === resource) {
          return longer;
        }
        if (!paths.has(next)) {
          paths.set(next, longer);
        }
      }
    }
    return undefined;
  }

  private referencedBy(resource: CfnResource): CfnResource[] {
    const { value, references } = resolve(resource, propertiesOf(resource));
    const imported = [...JSON.stringify(value).matchAll(/"Fn::ImportValue":"([^"]+)"/g)].map(([, name]) =>
      String(name),
    );
    const stack = rootStackOf(resource);
    this.imports.set(stack, [...(this.imports.get(stack) ?? []), ...imported]);
    return references.map(([, { target }]) => target).filter((target) => CfnResource.isCfnResource(target));
  }

  private closure(from: Vertex): Set<Vertex> {
    let reached = this.closures.get(from);
    if (!reached) {
      reached = new Set(this.successors(from));
      for (const vertex of reached) {
        for (const next of this.successors(vertex)) {
          reached.add(next);
        }
      }
      this.closures.set(from, reached);
    }
    return reached;
  }

  private successors(vertex: Vertex): Set<Vertex> {
    const successors = this.edges.get(vertex) ?? new Set();
    this.edges.set(vertex, successors);
    return successors;
  }

  private contain(unit: Unit, stack: Stack): void {
    this.successors(stack).add(unit);
    this.successors(this.start(unit)).add(this.start(stack));
  }

  private connect(source: Unit, target: Unit): void {
    const edge = this.lift(source, target);
    if (edge) {
      this.successors(edge.from).add(edge.to);
    }
  }

  /** A dependency between stacks becomes one between the outermost stacks that the two do not share. */
  private lift(source: Unit, target: Unit): { from: Vertex; to: Vertex } | undefined {
    const sources = lineage(this.unit(source));
    const targets = lineage(this.unit(target));
    const from = sources.find((unit) => !targets.includes(unit));
    const to = targets.find((unit) => !sources.includes(unit));
    return from && to ? { from: this.start(from), to } : undefined;
  }

  private start(unit: Unit): Vertex {
    if (!Stack.isStack(unit)) {
      return unit;
    }
    const start = this.starts.get(unit) ?? new Start(unit);
    this.starts.set(unit, start);
    return start;
  }

  private unit(unit: Unit): Unit {
    return Stack.isStack(unit) ? unit : (this.nested.get(unit) ?? unit);
  }

  private unitsIn(construct: IConstruct): Unit[] {
    if (Stack.isStack(construct)) {
      return [construct];
    }
    const inner = construct.node.children.flatMap((child) => this.unitsIn(child));
    return CfnResource.isCfnResource(construct) ? [construct, ...inner] : inner;
  }
}

/** A unit's stacks from the outermost in, and then the unit. */
function lineage(unit: Unit): Unit[] {
  const parent = Stack.isStack(unit) ? unit.nestedStackParent : Stack.of(unit);
  return parent ? [...lineage(parent), unit] : [unit];
}
