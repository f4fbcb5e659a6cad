// Orders that could never deploy.

import type { CfnResource } from 'aws-cdk-lib';
import type { GateResource } from './gate-resource';
import type { Graph } from './graph';
import { is, ownerOf } from './steps';

/** CDK would only warn, and CloudFormation refuse the template later. */
export function refuseCycles(gates: GateResource[], graph: Graph): void {
  for (const gate of gates) {
    const cycle = graph.cycleThrough(gate);
    if (cycle) {
      throw new Error(
        `${gate.owner.node.path} would wait for itself:\n  ${cycle.join('\n  -> ')}\n` +
          'Charts and manifests are children of their cluster. Depend on the one that you mean, not on the whole.',
      );
    }
  }
}

/** A manifest's gate waits for all that the manifest needs, which may include work that another dependant sets off. */
export function refuseStrangers(gate: GateResource, steps: CfnResource[], graph: Graph): void {
  const [consumer] = gate.consumers;
  if (!consumer || gate.speculative) {
    return;
  }
  const stranger = steps
    .filter((step) => step !== consumer && !is(step, 'association', 'patch'))
    .find((step) => graph.needs(step).includes(gate) && !graph.waitsFor(step, consumer));
  if (stranger) {
    const served = ownerOf(consumer).node.path;
    throw new Error(
      `${gate.owner.node.path} serves ${served} alone, but ${ownerOf(stranger).node.path} depends on it too. ` +
        `Depend on ${served} instead.`,
    );
  }
}
