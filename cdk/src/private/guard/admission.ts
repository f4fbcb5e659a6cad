// Gates before manifests. A dry run of the manifest itself waits for just the webhooks that it meets, and no other Pod.

import type { CfnResource } from 'aws-cdk-lib';
import { copyable, fitsOneCheck } from '../copy';
import { resourcesIn } from '../graph';
import { definedBy, isCrd, isNamespace } from '../kinds';
import { type KubernetesObject, objectsOf } from '../objects';
import { placeFor } from '../placement';
import { admissionSource } from '../sources';
import { is } from '../steps';
import { listOf, nameOf } from './report';
import type { Survey } from './survey';

// Resources whose completion may turn on what is in the cluster. A role, a queue or a bucket does not.
const MAY_NEED_CLUSTER = /^(Custom|AWS::(AutoScaling|CloudFormation|EKS))::/;

type Group = [CfnResource, ...CfnResource[]];

/** @param gated the manifests that have a gate of their own already */
export function gateManifests(survey: Survey, gated: CfnResource[]): void {
  const { graph, report } = survey;
  const operators = survey.included.filter((step) => survey.installsApis(step));
  const isGuess = (step: CfnResource): boolean => !operators.some((operator) => survey.isDeclared(step, operator));
  const manifests = survey.consumers.filter((step) => {
    const upstream = operators.filter((operator) => graph.waitsFor(step, operator));
    if (upstream.length === 0 || copyable(objectsOf(step)).length === 0) {
      return false;
    }
    if (!upstream.some((it) => survey.mustGate(step, it)) && !survey.canGate(step, step.stack)) {
      return false;
    }
    const nearest = upstream.filter((operator) => !upstream.some((other) => graph.waitsFor(other, operator)));
    report.waits(
      step,
      `until a dry run is admitted, after ${listOf(nearest.map(nameOf))}`,
      isGuess(step) && !gated.includes(step),
    );
    return !gated.includes(step);
  });
  for (const group of share(survey, manifests, isGuess)) {
    survey.gateAt(placeFor(group[0], 'Admitted'), { checks: [admissionSource(group)], isGuess: isGuess(group[0]) });
  }
}

/**
 * Manifests share a gate if they come after the same things and before the same things.
 *
 * The gate then holds back nothing that one of them may need without saying so, and that it did not hold back anyway.
 */
function share(survey: Survey, manifests: CfnResource[], isGuess: (step: CfnResource) => boolean): Group[] {
  const { graph, steps } = survey;
  const suppliers = steps.filter(
    (step) => is(step, 'chart', 'addon') || survey.isFoundation(step) || isNeededUnsaid(survey, step),
  );
  const stacks = new Set(manifests.map(({ stack }) => stack));
  const prerequisites = [...stacks]
    .flatMap(resourcesIn)
    .filter(({ cfnResourceType, cfnOptions }) => MAY_NEED_CLUSTER.test(cfnResourceType) || cfnOptions.condition);
  const groups = new Map<string, Group[]>();
  for (const manifest of manifests) {
    const key = JSON.stringify([
      manifest.stack.node.path,
      manifest.cfnOptions.condition?.node.path,
      isGuess(manifest),
      prerequisites.flatMap((other, index) => (graph.waitsFor(manifest, other) ? index : [])),
      suppliers.flatMap((other, index) => (other === manifest || graph.waitsFor(other, manifest) ? index : [])),
    ]);
    const alike = groups.get(key) ?? [];
    const roomy = alike.find((group) => fitsOneCheck([...group, manifest].flatMap(objectsOf)));
    roomy?.push(manifest);
    groups.set(key, roomy ? alike : [...alike, [manifest]]);
  }
  return [...groups.values()].flat();
}

/** Whether a manifest that does not wait for this one uses a namespace or a CRD of it. */
function isNeededUnsaid({ graph, steps }: Survey, step: CfnResource): boolean {
  const objects = objectsOf(step);
  const [namespaces, kinds] = [
    objects.filter(isNamespace).map(({ name }) => name),
    objects.filter(isCrd).map(definedBy),
  ];
  const uses = (object: KubernetesObject): boolean =>
    namespaces.includes(object.namespace) || kinds.some(({ group }) => group === object.group);
  return (
    namespaces.length + kinds.length > 0 &&
    steps.some((other) => other !== step && objectsOf(other).some(uses) && !graph.waitsFor(other, step))
  );
}
