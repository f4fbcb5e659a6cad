import { Annotations, type CfnResource, type Stage } from 'aws-cdk-lib';
import { Construct, type IConstruct } from 'constructs';
import { Workloads } from '../check-options';
import type { GuardOptions } from '../options';
import { Cluster, type ClusterRef } from './cluster';
import { copyable } from './copy';
import { GateResource, placeFor } from './gate-resource';
import { Graph, resourcesIn } from './graph';
import { isCrd, isCustom, isWorkload } from './kinds';
import { type KubernetesObject, objectsOf } from './objects';
import { addonSource, appliedSource, chartSource, identitySource, isKnownAddon } from './sources';
import type { CheckSource } from './spec';
import { accountOf, is, ownerOf, stepsOn } from './steps';
import { textOf } from './template';

const LOAD_BALANCER_CHART = 'aws-load-balancer-controller';
// No other Pod may be able to run before these do.
const FOUNDATION_CHARTS =
  /(^|\/)(aws-vpc-cni|calico|cilium|cluster-autoscaler|coredns|karpenter(-crd)?|tigera-operator)$/;
const CAPACITY_TYPES = new Set(['AWS::EKS::Nodegroup', 'AWS::AutoScaling::AutoScalingGroup']);
// EKS serves these by itself, some of them only in Auto Mode.
const EKS_GROUPS = /^(eks\.amazonaws\.com|karpenter\.sh|crd\.k8s\.amazonaws\.com|(networking|vpcresources)\.k8s\.aws)$/;

/** Finds the edges of one cluster that need a gate. */
export class Guard {
  private readonly graph: Graph;
  private readonly steps: CfnResource[];
  private readonly capacity: CfnResource[];

  public constructor(
    stage: Stage,
    private readonly cluster: ClusterRef,
    private readonly options: GuardOptions,
  ) {
    this.graph = new Graph(stage);
    this.steps = stepsOn(stage, new Cluster(cluster).name);
    this.capacity = resourcesIn(stage).filter(
      (resource) =>
        CAPACITY_TYPES.has(resource.cfnResourceType) ||
        objectsOf(resource).some((object) => object.group === 'karpenter.sh'),
    );
  }

  /** Puts a gate after each upstream that needs one, and returns the manifests that need a gate before them. */
  public place(): CfnResource[] {
    const included = this.steps.filter((step) => !this.isExcluded(step));
    const consumers = included.filter((step) => !is(step, 'association') && !this.grantsAccess(step));
    for (const consumer of consumers) {
      this.warnOfOrphans(consumer);
    }
    for (const controller of included.filter(isLoadBalancerController)) {
      for (const consumer of consumers.filter((step) => this.meetsLoadBalancerWebhook(step))) {
        this.graph.tryOrder(consumer, controller);
      }
    }

    const admitted: CfnResource[] = [];
    for (const consumer of consumers) {
      const upstream = included.filter((step) => step !== consumer && this.graph.waitsFor(consumer, step));
      const operators = upstream.filter((step) => this.installsApis(step));
      // A dry run of the manifest itself waits for just the webhooks that it meets, and for no other Pod.
      if (operators.length > 0 && is(consumer, 'manifest')) {
        admitted.push(consumer);
      }
      if (this.needsWholeOperators(consumer)) {
        for (const operator of operators) {
          this.gate(consumer, operator, this.operatorSource(operator, consumer));
        }
      }
      if (this.startsPods(consumer)) {
        for (const identity of new Set(upstream.flatMap(identityOf))) {
          this.gate(consumer, identity, identitySource(identity, {}));
        }
      }
    }
    return admitted;
  }

  private gate(consumer: CfnResource, subject: IConstruct, source?: CheckSource): void {
    const parts = resourcesIn(subject);
    if (!source || !parts.every((part) => this.graph.canOrder(consumer, part))) {
      return;
    }
    const { scope, id } = placeFor(subject, 'Ready');
    let owner = scope.node.tryFindChild(id);
    if (!owner) {
      const props = { cluster: this.cluster, options: this.options, checks: [source], speculative: true };
      owner = new GateResource(new Construct(scope, id), props).owner;
    }
    // The gate will stand between the two, and later decisions must know that.
    for (const part of parts.filter((resource) => !this.graph.waitsFor(consumer, resource))) {
      this.graph.tryOrder(consumer, part);
    }
    consumer.node.addDependency(owner);
  }

  private operatorSource(operator: CfnResource, consumer: CfnResource): CheckSource | undefined {
    if (is(operator, 'manifest')) {
      const source = appliedSource(operator, false);
      return source.bind(operator).length > 0 ? source : undefined;
    }
    if (this.isFoundation(consumer)) {
      return undefined;
    }
    const serving = { workloads: Workloads.SERVING };
    if (is(operator, 'chart')) {
      return chartSource(operator, serving);
    }
    return isKnownAddon(operator) ? addonSource(operator, serving) : undefined;
  }

  private isExcluded(step: CfnResource): boolean {
    return step.node.scopes.some((scope) => this.options.exclude?.includes(scope));
  }

  private installsApis(step: CfnResource): boolean {
    return is(step, 'chart', 'addon') || objectsOf(step).some(isCrd);
  }

  /** Gates need aws-auth, so neither it nor anything before it can wait for one. */
  private grantsAccess(step: CfnResource): boolean {
    return this.steps.some(
      (other) =>
        objectsOf(other).some((object) => object.kind === 'ConfigMap' && object.name === 'aws-auth') &&
        (other === step || this.graph.waitsFor(other, step)),
    );
  }

  /** Whether nodes or the Pod network come from this step, so that it must not wait for any Pod. */
  private isFoundation(step: CfnResource): boolean {
    return (
      FOUNDATION_CHARTS.test(textOf(step, 'Chart') ?? '') ||
      this.capacity.some((nodes) => nodes === step || (nodes.stack === step.stack && this.graph.waitsFor(nodes, step)))
    );
  }

  /** Whether the step applies something that cannot be dry-run, beyond what an operator's own Pods may need. */
  private needsWholeOperators(step: CfnResource): boolean {
    const objects = objectsOf(step);
    const copied = copyable(objects);
    const matters = (object: KubernetesObject): boolean => isCustom(object) || isWorkload(object) || isRouting(object);
    return !is(step, 'manifest') || objects.some((object) => matters(object) && !copied.includes(object));
  }

  private startsPods(step: CfnResource): boolean {
    const namesAccount = (object: KubernetesObject): boolean => /"serviceAccount(Name)?":/.test(object.text);
    return !is(step, 'manifest') || objectsOf(step).some((object) => isWorkload(object) || namesAccount(object));
  }

  /** The controller intercepts every Service, whether or not anything declares a dependency on it. */
  private meetsLoadBalancerWebhook(step: CfnResource): boolean {
    const applies = is(step, 'chart') ? !isLoadBalancerController(step) : objectsOf(step).some(isRouting);
    return applies && !this.isFoundation(step);
  }

  private warnOfOrphans(step: CfnResource): void {
    const objects = objectsOf(step);
    const hasController = this.steps.some(isLoadBalancerController);
    const orphan = objects.find(
      (object) => isCustom(object) && !EKS_GROUPS.test(object.group) && !(hasController && isRouting(object)),
    );
    const provided = this.steps.some(
      (other) => this.installsApis(other) && (other === step || this.graph.waitsFor(step, other)),
    );
    if (orphan && !provided) {
      Annotations.of(ownerOf(step)).addWarningV2(
        'eks-gate:noChart',
        `This ${orphan.kind} (${orphan.group}) depends on no chart, so no gate holds it back. If this app installs ` +
          'its operator, add `node.addDependency(chart)`.',
      );
    }
  }
}

function isLoadBalancerController(step: CfnResource): boolean {
  return is(step, 'chart') && textOf(step, 'Chart') === LOAD_BALANCER_CHART;
}

function isRouting({ group, kind }: KubernetesObject): boolean {
  return (
    (group === '' && kind === 'Service') ||
    (group === 'networking.k8s.io' && kind === 'Ingress') ||
    group === 'elbv2.k8s.aws'
  );
}

function identityOf(step: CfnResource): IConstruct[] {
  const account = accountOf(step);
  if (account) {
    return [account];
  }
  return is(step, 'association') ? [step] : [];
}
