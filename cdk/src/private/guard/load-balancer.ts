// The load balancer controller intercepts every Service, whether or not anything declares a dependency on it.

import type { CfnResource } from 'aws-cdk-lib';
import { isLoadBalancerController } from '../catalog';
import { isRouting } from '../kinds';
import { objectsOf } from '../objects';
import { is } from '../steps';
import { nameOf } from './report';
import type { Survey } from './survey';

/** Puts whatever may make a Service on one side of the controller: before it if its Pods may need that, else after. */
export function orderAroundController(survey: Survey): void {
  const { graph, report } = survey;
  const makers = survey.consumers.filter(mayMakeServices);
  for (const controller of survey.included.filter(isLoadBalancerController)) {
    // Earlier releases gated these too, and may have made an aws-auth for that, which must not vanish unannounced.
    survey.insistsOnGates ||= makers.some((step) => !is(step, 'addon') && !survey.isFoundation(step));
    // If nodes wait for the controller, it cannot wait for CoreDNS or anything else that needs a node.
    const mayWait = !survey.isFoundation(controller);
    for (const step of makers.filter((it) => survey.isFoundation(it))) {
      if (!graph.waitsFor(step, controller) && !(mayWait && graph.tryOrderInStack(controller, step))) {
        report.skips(step, `no order with ${nameOf(controller)} is safe`);
      }
    }
    for (const step of makers.filter((it) => !survey.isFoundation(it))) {
      if (!graph.waitsFor(controller, step) && !graph.tryOrder(step, controller)) {
        report.skips(step, `no order with ${nameOf(controller)} is safe`);
      }
    }
  }
}

function mayMakeServices(step: CfnResource): boolean {
  return is(step, 'chart', 'addon') ? !isLoadBalancerController(step) : objectsOf(step).some(isRouting);
}
