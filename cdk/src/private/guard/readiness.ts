// Gates after an operator or an account, for the steps that need it to work.

import { type CfnResource, Stack } from 'aws-cdk-lib';
import type { IConstruct } from 'constructs';
import { Workloads } from '../../check-options';
import { isPodIdentityAgent, knownOf } from '../catalog';
import { copyable } from '../copy';
import { resourcesIn } from '../graph';
import { isCustom, isRouting, isWorkload } from '../kinds';
import { type KubernetesObject, objectsOf } from '../objects';
import { mayMend } from '../patch';
import { placeFor } from '../placement';
import { resourceSource } from '../resource-check';
import { addonSource, appliedSource, chartSource, identitySource, isKnownAddon } from '../sources';
import type { CheckSource } from '../spec';
import { is } from '../steps';
import { propertiesOf, textOf } from '../template';
import { identitiesOf, namesAccount, safePartOf, startsPods } from './accounts';
import { nameOf } from './report';
import type { Survey } from './survey';

// Auto Mode and Fargate have no node that wants the agent.
const AGENT_RUNS = resourceSource({
  apiVersion: 'apps/v1',
  kind: 'DaemonSet',
  namespace: 'kube-system',
  name: 'eks-pod-identity-agent',
  expression: 'has(status.observedGeneration) && (status.desiredNumberScheduled == 0 || status.numberReady > 0)',
});

export function gateOperators(survey: Survey): void {
  const { graph, report } = survey;
  const operators = survey.included.filter((step) => survey.installsApis(step));
  const edges = survey.consumers
    .filter(needsWholeOperators)
    .flatMap((consumer) => operators.filter((it) => graph.waitsFor(consumer, it)).map((it) => [consumer, it] as const));
  for (const [consumer, operator] of edges) {
    // A chart that Helm waits for has running Pods already, so there is nothing left that they could need.
    const mayDeadlock = !is(operator, 'manifest') && survey.isFoundation(consumer) && !propertiesOf(operator).Wait;
    const source = operatorSource(operator);
    if (source && mayDeadlock) {
      report.skips(consumer, 'nodes or the Pod network may need it, so it waits for no Pod');
    } else if (source && is(consumer, 'patch') && mayMend(consumer, namespaceOf(operator))) {
      report.skips(consumer, `${nameOf(operator)} may need it in order to work`);
    } else if (source) {
      hold(survey, consumer, operator, source, `until ${nameOf(operator)} serves`);
    }
  }
}

export function gateIdentities(survey: Survey): void {
  const identities = identitiesOf(survey.included);
  for (const consumer of survey.consumers.filter(startsPods)) {
    for (const identity of identities.filter(({ construct }) => !consumer.node.scopes.includes(construct))) {
      const isUpstream = resourcesIn(identity.construct).some(
        (part) => survey.steps.includes(part) && survey.graph.waitsFor(consumer, part),
      );
      const subject = isUpstream
        ? identity.construct
        : namesAccount(consumer, identity) && safePartOf(survey, consumer, identity);
      if (subject) {
        const until = `until Pods of ${nameOf(identity.construct)} get their role`;
        hold(survey, consumer, subject, identitySource(subject, {}), until);
      }
    }
  }
}

function hold(survey: Survey, consumer: CfnResource, subject: IConstruct, source: CheckSource, until: string): void {
  const { graph, report } = survey;
  if (!resourcesIn(subject).every((part) => graph.canOrder(consumer, part))) {
    report.skips(consumer, `waiting for ${nameOf(subject)} would be a cycle`);
    return;
  }
  if (survey.mustGate(consumer, subject) || survey.canGate(consumer, Stack.of(subject))) {
    const isGuess = !survey.isDeclared(consumer, subject);
    const gate = survey.gateAt(placeFor(subject, 'Ready'), { checks: [source], isGuess });
    gate.isGuess &&= isGuess;
    // The report names the nearest cause only.
    const isBetween = (step: CfnResource): boolean =>
      is(step, 'chart') && graph.waitsFor(consumer, step) && gate.subjects.some((it) => graph.waitsFor(step, it));
    if (survey.holdBehind(consumer, gate) && !survey.consumers.some(isBetween)) {
      report.waits(consumer, until, isGuess);
    }
  }
}

function operatorSource(operator: CfnResource): CheckSource | undefined {
  if (is(operator, 'manifest')) {
    const source = appliedSource(operator, false);
    return source.bind(operator).length > 0 ? source : undefined;
  }
  const serving = { workloads: Workloads.SERVING };
  if (is(operator, 'chart')) {
    return chartSource(operator, serving);
  }
  if (isPodIdentityAgent(operator)) {
    return { ...AGENT_RUNS, upstream: [operator] };
  }
  return isKnownAddon(operator) ? addonSource(operator, serving) : undefined;
}

function namespaceOf(operator: CfnResource): string | undefined {
  return is(operator, 'addon') ? (knownOf(operator)?.namespace ?? 'kube-system') : textOf(operator, 'Namespace');
}

/** Whether the step applies something that cannot be dry-run, beyond what an operator's own Pods may need. */
function needsWholeOperators(step: CfnResource): boolean {
  const objects = objectsOf(step);
  const copied = copyable(objects);
  const matters = (object: KubernetesObject): boolean => isCustom(object) || isWorkload(object) || isRouting(object);
  return !is(step, 'manifest') || objects.some((object) => matters(object) && !copied.includes(object));
}
