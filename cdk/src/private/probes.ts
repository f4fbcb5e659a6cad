// Chooses what Webhook and Operator checks probe with. A gate waits until each choice is served, so a wrong one would
// fail a good deployment, while a missing one only weakens the evidence. When in doubt, a kind is left out.

import { Annotations, type CfnResource, Token } from 'aws-cdk-lib';
import type { GateResource } from './gate-resource';
import type { Graph } from './graph';
import { definedBy, isCrd, isCustom, isOffLimits, isWorkload, pluralsOf } from './kinds';
import { type KubernetesObject, objectsOf } from './objects';
import type { BoundCheck } from './spec';
import { is } from './steps';

/** The gate's checks, with `ProbeResources` wherever it was left open and can be inferred. */
export function withProbes(gate: GateResource, steps: CfnResource[], graph: Graph): BoundCheck[] {
  return gate.checks.map((check) => {
    const { spec } = check;
    if ((spec.Type !== 'Webhook' && spec.Type !== 'Operator') || spec.ProbeResources) {
      return check;
    }
    const names = JSON.stringify([check.chart, Object.values(spec)]);
    const inferred = steps
      .filter((step) => is(step, 'manifest') && graph.waitsFor(step, gate))
      .flatMap((manifest) =>
        objectsOf(manifest)
          .filter((object) => !isCustom(object) || isServedInTime(object, manifest, gate, names, steps, graph))
          .flatMap(probesFor),
      );
    const probes = [...new Set([...inferred, ...(check.knownProbes ?? [])])].sort();
    if (probes.length > 0) {
      return { ...check, spec: { ...spec, ProbeResources: probes } };
    }
    const message =
      'No manifest that waits for this gate shows what to probe with, so it can open as `observed` at best. ' +
      'Make one depend on it, or pass `probeResources`.';
    const annotations = Annotations.of(gate.owner);
    if (gate.speculative && !gate.options.requireProof) {
      annotations.addInfoV2('eks-gate:nothingToProbe', message);
    } else {
      annotations.addWarningV2('eks-gate:nothingToProbe', message);
    }
    return check;
  });
}

function probesFor(object: KubernetesObject): string[] {
  const { group, kind } = object;
  const [plural, ...rivals] = pluralsOf(object);
  // Accounts and CRDs come with nearly every operator, and next to none intercepts them.
  const telling = kind !== 'ServiceAccount' && !isCrd(object);
  if (!kind || !plural || Token.isUnresolved(object.apiVersion + kind) || rivals.length > 0 || !telling) {
    return [];
  }
  const resource = group ? `${plural}.${group}` : plural;
  return isOffLimits(resource) ? [] : [resource, ...(isWorkload(object) ? ['pods'] : [])];
}

/** Whether a custom kind's CRD comes from something that does not wait for the gate. */
function isServedInTime(
  object: KubernetesObject,
  manifest: CfnResource,
  gate: GateResource,
  operatorNames: string,
  steps: CfnResource[],
  graph: Graph,
): boolean {
  const unfinished = steps.filter((step) => !graph.waitsFor(gate, step));
  const defines = (other: KubernetesObject): boolean => isCrd(other) && definedBy(other).group === object.group;
  if (unfinished.some((step) => objectsOf(step).some(defines))) {
    return false;
  }
  // Charts bring CRDs, and so do controllers, in answer to objects like a ConstraintTemplate or a Crossplane Provider.
  const mayDefine = (step: CfnResource): boolean =>
    is(step, 'chart', 'addon') || objectsOf(step).some((other) => isCustom(other) && other.group !== object.group);
  const suspects = unfinished.filter((step) => graph.waitsFor(manifest, step) && mayDefine(step));
  if (suspects.some((step) => graph.waitsFor(step, gate))) {
    return false;
  }
  // The rest run beside the gate, and may take longer than it waits. Trust only a group that is named like the operator.
  const labels = object.group.split('.').slice(0, -1);
  return suspects.length === 0 || labels.some((label) => label.length > 3 && operatorNames.includes(label));
}

/** What well-known charts and add-ons intercept. A custom kind counts only if the values have the chart install its CRD. */
export function knownProbes(name: string, values = ''): string[] {
  switch (name.slice(name.lastIndexOf('/') + 1)) {
    case 'adot':
    case 'amazon-cloudwatch-observability':
      return ['pods'];
    case 'aws-load-balancer-controller':
      return ['ingresses.networking.k8s.io', 'services'];
    case 'ingress-nginx':
      return ['ingresses.networking.k8s.io'];
    case 'cert-manager':
      return /"installCRDs":true|"crds":\{[^{}]*"enabled":true/.test(values) ? ['issuers.cert-manager.io'] : [];
    default:
      return [];
  }
}
