// What a gate may hold of a manifest.

import { Token } from 'aws-cdk-lib';
import type { IConstruct } from 'constructs';
import { isCrd, isCustom, isSecret } from './kinds';
import { type KubernetesObject, parseObjects } from './objects';
import type { BoundCheck } from './spec';

// A copy of a larger manifest would crowd a template, which CloudFormation limits to 1 MB.
const MAX_LENGTH = 200_000;
const MAX_OBJECTS = 1000;

/** The objects that may be copied, or none if a dry run of those alone could be refused for lack of the rest. */
export function copyable(objects: KubernetesObject[]): KubernetesObject[] {
  const copied = objects.filter(
    ({ confidential, apiVersion, kind }) =>
      !confidential && apiVersion && kind && !Token.isUnresolved(apiVersion + kind),
  );
  const isNeeded = (object: KubernetesObject): boolean =>
    isCrd(object) ||
    (!isCustom(object) && object.kind === 'Namespace') ||
    copied.some(({ body }) => object.name && JSON.stringify({ ...body, metadata: null }).includes(`"${object.name}"`));
  // ConfigMaps and Secrets are looked up when a Pod starts, not when it is admitted.
  const missed = objects.filter(
    (object) => !copied.includes(object) && !isSecret(object) && object.kind !== 'ConfigMap',
  );
  const length = copied.reduce((sum, object) => sum + object.text.length, 0);
  return missed.some(isNeeded) || length > MAX_LENGTH || objects.length > MAX_OBJECTS ? [] : copied;
}

export function objectsCheck(scope: IConstruct, json: string, namespace?: string): BoundCheck {
  const all = parseObjects(scope, json);
  const objects = copyable(all);
  if (objects.length === 0) {
    throw new Error(
      `${scope.node.path}: there is nothing to dry-run. A gate copies no Secret, no object with a secret in it and ` +
        `no manifest over ${String(MAX_LENGTH / 1000)} KB. Wait for the operator with Check.helmChart instead.`,
    );
  }
  const items = all.flatMap((object) => (objects.includes(object) ? object.text : placeholderFor(object)));
  const text = `{"apiVersion":"v1","kind":"List","items":[${items.join(',')}]}`;
  return { objects, spec: { Type: 'Manifest', Manifest: text, Namespace: namespace } };
}

/** A Secret's name alone. The handler never sends it, but knows not to wait on a webhook that asks for that Secret. */
function placeholderFor(object: KubernetesObject): string[] {
  const { apiVersion, kind, name, namespace } = object;
  const text = JSON.stringify({ apiVersion, kind, metadata: { name, namespace } });
  return isSecret(object) && name && !Token.isUnresolved(text) && !text.includes('{{resolve:') ? [text] : [];
}
