// Suggests what Webhook, Operator and Cluster checks probe with. The handler passes over a hint that is not served, so
// a wrong one costs nothing.

import { Annotations, type CfnResource, Token } from 'aws-cdk-lib';
import type { GateResource } from './gate-resource';
import type { Graph } from './graph';
import { isCrd, isOffLimits, isWorkload, resourcesOf } from './kinds';
import { type KubernetesObject, objectsOf } from './objects';
import type { BoundCheck } from './spec';

/** The gate's checks, with `ProbeHints` wherever the probes were left open. */
export function withProbes(gate: GateResource, steps: CfnResource[], graph: Graph): BoundCheck[] {
  return gate.checks.map((check) => {
    const { spec, hintsAfter = gate } = check;
    if (spec.Type !== 'Cluster' && ((spec.Type !== 'Webhook' && spec.Type !== 'Operator') || spec.ProbeResources)) {
      return check;
    }
    const crds = steps.flatMap(objectsOf).filter(isCrd);
    const inferred = steps
      .filter((step) => graph.waitsFor(step, hintsAfter))
      .flatMap(objectsOf)
      .filter(isTelling)
      .flatMap((object) => [...resourcesOf(object, crds, check.plurals), ...(isWorkload(object) ? ['pods'] : [])])
      .filter((resource) => /^[a-z][a-z0-9.-]*$/.test(resource) && !isOffLimits(resource));
    const hints = [...new Set([...(spec.ProbeHints ?? []), ...[...inferred, ...(check.knownProbes ?? [])].sort()])];
    if (hints.length > 0) {
      return { ...check, spec: { ...spec, ProbeHints: hints } };
    }
    if (!gate.speculative || gate.options.requireProof) {
      Annotations.of(gate.owner).addWarningV2(
        'eks-gate:nothingToProbe',
        'No manifest that waits for this gate shows what to probe with, so it can open as `observed` at best. ' +
          'Make one depend on it, or pass `probeResources`.',
      );
    }
    return check;
  });
}

/** Accounts and CRDs come with nearly every operator, and next to none intercepts them. */
function isTelling(object: KubernetesObject): boolean {
  const { apiVersion, kind } = object;
  return kind !== '' && !Token.isUnresolved(apiVersion + kind) && kind !== 'ServiceAccount' && !isCrd(object);
}
