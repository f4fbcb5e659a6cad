// `waitForHealth`. An application may need any later step, so these gates start when all else is done, and nothing
// waits for them.

import { type CfnResource, CfnWaitConditionHandle, type Stack, Token } from 'aws-cdk-lib';
import { Workloads } from '../../check-options';
import { healthChecks, isNamed } from '../copy';
import type { GateResource } from '../gate-resource';
import { resourcesIn } from '../graph';
import { isCustom, isNamespace, isRouting, isWorkload } from '../kinds';
import { type KubernetesObject, objectsOf } from '../objects';
import { homeIn, isOurs, placeFor, rootStackOf } from '../placement';
import { chartSource } from '../sources';
import type { CheckSource } from '../spec';
import { is } from '../steps';
import { textOf } from '../template';
import type { Survey } from './survey';

export function gateHealth(survey: Survey): void {
  const { report } = survey;
  // Manifests share a gate by namespace, so that a change to one team's does not turn on the health of another's.
  const groups = new Map<string, { stack: Stack; steps: [CfnResource, ...CfnResource[]] }>();
  for (const step of survey.included.filter((it) => is(it, 'chart') || objectsOf(it).some(canBeUnhealthy))) {
    const stack = lastStackFor(survey, step);
    if (!stack) {
      report.skips(step, 'its health may turn on several later stacks, of which none is last');
    } else if (stack !== step.stack && (step.cfnOptions.condition ?? Token.isUnresolved(namesIn(step)))) {
      report.skips(step, 'its health must be checked in a later stack, which cannot know its names or its condition');
    } else {
      const sharedBy = is(step, 'chart') ? step.node.path : [step.stack.node.path, ...namespacesOf(step)];
      const key = JSON.stringify([stack.node.path, step.cfnOptions.condition?.node.path, sharedBy]);
      groups.set(key, { stack, steps: [...(groups.get(key)?.steps ?? []), step] as [CfnResource] });
      report.waits(step, 'to be healthy before the deployment ends');
    }
  }
  for (const { stack, steps } of groups.values()) {
    // A chart with no webhook has nothing to prove, and is no less healthy for that.
    const place = placeFor(steps[0], 'Healthy', stack);
    comeLast(survey.gateAt(place, { checks: [sourceOf(steps)] }, { requireProof: undefined }));
  }
}

function sourceOf(steps: [CfnResource, ...CfnResource[]]): CheckSource {
  const [first] = steps;
  if (!is(first, 'chart')) {
    return { upstream: steps, bind: (gate) => healthChecks(gate, steps.flatMap(objectsOf)) };
  }
  const chart = chartSource(first, { workloads: Workloads.EXISTING });
  return { ...chart, bind: (gate) => chart.bind(gate).map((check) => ({ ...check, hintsAfter: first })) };
}

/** One resource that does nothing stands for the rest of the stack, so that each gate need not list it all. */
function comeLast(gate: GateResource): void {
  const { stack } = gate;
  let applied = homeIn(stack).node.tryFindChild('Applied');
  if (!applied) {
    applied = new CfnWaitConditionHandle(homeIn(stack), 'Applied');
    const rest = resourcesIn(stack).filter((it) => it.stack === stack && !isOurs(it) && !it.cfnOptions.condition);
    applied.node.addDependency(...rest.filter(({ cfnResourceType }) => cfnResourceType !== 'AWS::CDK::Metadata'));
  }
  gate.node.addDependency(applied);
}

/** A stack that is deployed after whatever the step's Pods may need. */
function lastStackFor(survey: Survey, step: CfnResource): Stack | undefined {
  const { graph } = survey;
  const own = rootStackOf(step);
  const later = [...survey.steps, ...survey.machines].filter(
    (other) => rootStackOf(other) !== own && graph.waitsFor(rootStackOf(other), own),
  );
  const lastOf = (resources: CfnResource[]): Stack | undefined => {
    const stacks = [...new Set([own, ...resources.map(rootStackOf)])];
    return stacks.find((stack) => stacks.every((other) => other === stack || graph.waitsFor(stack, other)));
  };
  // Stacks side by side deploy in any order. Then only those count that touch this namespace, or the whole cluster.
  const namespaces = namespacesOf(step);
  const mayBeNeeded = (other: CfnResource): boolean =>
    !survey.steps.includes(other) ||
    is(other, 'addon') ||
    survey.isFoundation(other) ||
    objectsOf(other).some((object) => !object.namespace && !isNamespace(object) && !isWorkload(object)) ||
    namespacesOf(other).some((namespace) => namespaces.includes(namespace));
  return lastOf(later) ?? lastOf(later.filter(mayBeNeeded));
}

function namespacesOf(step: CfnResource): string[] {
  const all = is(step, 'manifest')
    ? objectsOf(step).flatMap((object) => (isNamespace(object) ? [] : (object.namespace ?? 'default')))
    : [textOf(step, is(step, 'patch') ? 'ResourceNamespace' : 'Namespace') ?? 'default'];
  return [...new Set(all)].sort();
}

function namesIn(step: CfnResource): string {
  const objects = objectsOf(step).filter(isNamed);
  return [textOf(step, 'Release'), ...namespacesOf(step), ...objects.map(({ name }) => name)].join();
}

function canBeUnhealthy(object: KubernetesObject): boolean {
  const hasStatus =
    isWorkload(object) || isCustom(object) || isRouting(object) || object.kind === 'PersistentVolumeClaim';
  return hasStatus && isNamed(object);
}
