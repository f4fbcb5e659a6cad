import { type CfnResource, Fn, type Reference, Stack } from 'aws-cdk-lib';
import type { GateResource } from './gate-resource';
import type { Graph } from './graph';
import { objectsOf } from './objects';
import { is } from './steps';
import { type Properties, digest, isRecord, isSensitive, propertiesOf, resolve } from './template';

// These say how a step is carried out, not what it installs.
const PLUMBING = new Set(['ServiceToken', 'ClusterName', 'clusterName', 'RoleArn', 'tags']);

/**
 * The value whose change runs a gate again.
 *
 * What is known at synth is hashed, so that no chart value or Secret is copied. What is known only at deploy time is
 * passed on as the bare reference.
 */
export function triggerOf(gate: GateResource, steps: CfnResource[], graph: Graph): Properties | undefined {
  const isAdmission = gate.consumers.length > 0;
  // A manifest that did not change is not applied again, so nothing upstream is a reason to try it again.
  const named = isAdmission ? gate.subjects : [...gate.subjects, ...graph.needs(gate)];
  const upstream = steps.filter((step) => named.includes(step));
  const guarded = isAdmission
    ? gate.consumers
    : steps.filter((step) => is(step, 'manifest') && dependsOn(step, gate, graph));
  const watched = [...upstream, ...guarded].sort((a, b) => (a.node.path < b.node.path ? -1 : 1));
  if (watched.length === 0 && gate.options.trigger === undefined) {
    return undefined;
  }

  // An export could not change while this stack imports it, so values stay within their stack.
  const local = watched.filter((step) => step.stack === gate.stack && upstream.includes(step));
  const references = local.flatMap(referencesIn).filter((reference) => !isSensitive(reference));
  const inputs = new Map(references.map((it) => [`${it.target.node.path} ${it.displayName}`, it])).values();
  const conditions = [...new Set(local.flatMap((step) => conditionsIn(contentOf(step))))];
  const deployTime = [...inputs, ...conditions.map((name) => Fn.conditionIf(name, 'true', 'false'))];
  return {
    Hash: watched.length > 0 ? digest(watched.map(contentOf), 32) : undefined,
    Inputs: deployTime.length > 0 ? deployTime : undefined,
    Value: gate.options.trigger,
  };
}

function dependsOn(step: CfnResource, gate: GateResource, graph: Graph): boolean {
  const declared = step.node.scopes.flatMap((scope) => (Stack.isStack(scope) ? [] : scope.node.dependencies));
  return graph.needs(step).includes(gate) || declared.includes(gate.owner);
}

function installedBy(step: CfnResource): Properties {
  return Object.fromEntries(Object.entries(propertiesOf(step)).filter(([name]) => !PLUMBING.has(name)));
}

function contentOf(step: CfnResource): unknown {
  return resolve(step, installedBy(step)).value;
}

function referencesIn(step: CfnResource): Reference[] {
  if (is(step, 'manifest')) {
    return objectsOf(step).flatMap((object) => (object.confidential ? [] : object.references));
  }
  return resolve(step, installedBy(step)).references.map(([, reference]) => reference);
}

function conditionsIn(value: unknown): string[] {
  if (Array.isArray(value)) {
    return value.flatMap(conditionsIn);
  }
  if (!isRecord(value)) {
    return [];
  }
  const choice = value['Fn::If'];
  return [...(Array.isArray(choice) ? [String(choice[0])] : []), ...Object.values(value).flatMap(conditionsIn)];
}
