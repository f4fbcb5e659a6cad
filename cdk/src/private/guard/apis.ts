// A custom resource comes after the step that serves its API group, whether or not the app says so.

import type { CfnResource } from 'aws-cdk-lib';
import { isKnownToServe, isLoadBalancerController, knownOf, productOf } from '../catalog';
import { type Kind, definedBy, isCrd, isCustom, isRouting } from '../kinds';
import { objectsOf } from '../objects';
import { targetOf } from '../patch';
import { is } from '../steps';
import { nameOf } from './report';
import type { Survey } from './survey';

// EKS serves these by itself, some of them only in Auto Mode.
const EKS_GROUPS = /^(eks\.amazonaws\.com|karpenter\.sh|crd\.k8s\.amazonaws\.com|(networking|vpcresources)\.k8s\.aws)$/;

export function orderAfterOperators(survey: Survey): void {
  const { graph, report } = survey;
  const operators = survey.included.filter((step) => survey.installsApis(step));
  for (const step of survey.consumers) {
    for (const operator of operators.filter((it) => it !== step && needs(step, it) && !graph.waitsFor(step, it))) {
      // Helm and EKS may wait for the operator's Pods, and those for the nodes that this step brings.
      const mayDeadlock = survey.mayBringNodes(step) && !survey.isFoundation(operator) && !is(operator, 'manifest');
      if (mayDeadlock || !graph.tryOrder(step, operator)) {
        report.skips(step, `no order with ${nameOf(operator)} is safe`);
      }
    }
  }
  warnOfOrphans(survey);
}

function needs(step: CfnResource, operator: CfnResource): boolean {
  const needsProduct = is(step, 'chart', 'addon') && knownOf(step)?.needs?.includes(productOf(operator));
  return Boolean(needsProduct && knownOf(operator)) || customKindsOf(step).some((kind) => serves(operator, kind));
}

function serves(operator: CfnResource, { group, kind }: Kind): boolean {
  const defined = objectsOf(operator).filter(isCrd).map(definedBy);
  const isMeant = (name: string): boolean => name.toLowerCase() === kind.toLowerCase();
  return (
    isKnownToServe(operator, { group, kind }) ||
    defined.some((crd) => crd.group === group && [crd.kind, crd.plural].some(isMeant))
  );
}

/** But for those that the step defines itself. */
function customKindsOf(step: CfnResource): Kind[] {
  const target = is(step, 'patch') && targetOf(step);
  const kinds = target ? [{ group: target.group, kind: target.resource }] : objectsOf(step);
  return kinds.filter((kind) => isCustom(kind) && !serves(step, kind));
}

function warnOfOrphans(survey: Survey): void {
  const { consumers, graph, report, steps } = survey;
  const installers = steps.filter((step) => survey.installsApis(step));
  const hasController = steps.some(isLoadBalancerController);
  for (const step of consumers.filter((it) => is(it, 'manifest'))) {
    const orphan = customKindsOf(step).find(
      (kind) =>
        !EKS_GROUPS.test(kind.group) &&
        !(hasController && isRouting(kind)) &&
        !installers.some((installer) => serves(installer, kind)),
    );
    if (orphan && !installers.some((installer) => graph.waitsFor(step, installer))) {
      report.warn(
        step,
        'noChart',
        `This ${orphan.kind} (${orphan.group}) depends on no chart, and no step of the app is known to serve it. If ` +
          'one does, add `node.addDependency(chart)`.',
      );
    }
  }
}
