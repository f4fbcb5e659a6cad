// What a gate may hold of a manifest.

import { Token } from 'aws-cdk-lib';
import type { IConstruct } from 'constructs';
import { definedBy, isCrd, isNamespace, isSecret } from './kinds';
import { MAX_OBJECTS } from './needs.generated';
import type { KubernetesObject } from './objects';
import type { BoundCheck } from './spec';
import { isRecord } from './template';

// A copy of a larger manifest would crowd a template, which CloudFormation limits to 1 MB.
const MAX_LENGTH = 200_000;

/** The objects that may be copied, or none if a dry run of those alone could be refused for lack of the rest. */
export function copyable(objects: KubernetesObject[]): KubernetesObject[] {
  const copied = objects.filter(
    ({ confidential, apiVersion, kind }) =>
      !confidential && apiVersion && kind && !Token.isUnresolved(apiVersion + kind),
  );
  const isNeeded = (object: KubernetesObject): boolean =>
    isCrd(object) ||
    isNamespace(object) ||
    copied.some(({ body }) => object.name && JSON.stringify({ ...body, metadata: null }).includes(`"${object.name}"`));
  // ConfigMaps and Secrets are looked up when a Pod starts, not when it is admitted.
  const missed = objects.filter(
    (object) => !copied.includes(object) && !isSecret(object) && object.kind !== 'ConfigMap',
  );
  return missed.some(isNeeded) || !fitsOneCheck(objects, copied) ? [] : copied;
}

export function fitsOneCheck(objects: KubernetesObject[], copied = objects): boolean {
  return objects.length <= MAX_OBJECTS && copied.reduce((sum, object) => sum + object.text.length, 0) <= MAX_LENGTH;
}

/** One check for several manifests, so that the handler can tell when an object needs one of another. */
export function admissionCheck(
  scope: IConstruct,
  manifests: KubernetesObject[][],
  options: { namespace?: string; expect?: string },
): BoundCheck {
  const objects = manifests.flatMap(copyable);
  if (objects.length === 0) {
    throw new Error(
      `${scope.node.path}: there is nothing to dry-run. A gate copies no Secret, no object with a secret in it and ` +
        `no manifest over ${String(MAX_LENGTH / 1000)} KB. Wait for the operator with Check.helmChart instead.`,
    );
  }
  const items = manifests.flat().flatMap((object) => (objects.includes(object) ? object.text : placeholderFor(object)));
  const spec = { Manifest: listOf(items), Namespace: options.namespace, Expect: options.expect };
  return { objects, spec: { Type: 'Manifest', ...spec } };
}

/** Whether an object can be looked up by a name that gives no secret away. */
export function isNamed({ apiVersion, kind, name, namespace = '', confidential }: KubernetesObject): boolean {
  const names = `${name ?? ''} ${namespace}`;
  const isSafe = !names.includes('{{resolve:') && !(confidential && Token.isUnresolved(names));
  return Boolean(apiVersion && kind && name) && !Token.isUnresolved(apiVersion + kind) && isSafe;
}

/** Health is read from the cluster, so the gate holds little more than each object's name. */
export function healthChecks(scope: IConstruct, all: KubernetesObject[], namespace?: string): BoundCheck[] {
  const named = all.filter((object) => isNamed(object) && !fieldsOf(object, 'metadata', 'annotations')['helm.sh/hook']);
  if (named.length === 0) {
    throw new Error(`${scope.node.path}: no object of the manifest has a name that the gate could look up.`);
  }
  return Array.from({ length: Math.ceil(named.length / MAX_OBJECTS) }, (_, index) => {
    const objects = named.slice(index * MAX_OBJECTS, (index + 1) * MAX_OBJECTS);
    return { objects, spec: { Type: 'Healthy', Manifest: listOf(objects.map(stubOf)), Namespace: namespace } };
  });
}

function stubOf(object: KubernetesObject): string {
  const { apiVersion, kind, name, namespace } = object;
  return JSON.stringify({ apiVersion, kind, metadata: { name, namespace }, spec: tellingSpecOf(object) });
}

/** A CRD tells its kind's plural. A Job with a TTL, of whatever length, may be gone by the time that it is looked for. */
function tellingSpecOf(object: KubernetesObject): object | undefined {
  if (isCrd(object) && !Token.isUnresolved(object.text)) {
    const { group, kind, plural } = definedBy(object);
    return { group, names: { kind, plural } };
  }
  return 'ttlSecondsAfterFinished' in fieldsOf(object, 'spec') ? { ttlSecondsAfterFinished: 0 } : undefined;
}

function fieldsOf(object: KubernetesObject, ...path: string[]): Record<string, unknown> {
  return path.reduce((fields, key) => (isRecord(fields[key]) ? fields[key] : {}), object.body);
}

function listOf(items: string[]): string {
  return `{"apiVersion":"v1","kind":"List","items":[${items.join(',')}]}`;
}

/** A Secret's name alone. The handler never sends it, but knows not to wait on a webhook that asks for that Secret. */
function placeholderFor(object: KubernetesObject): string[] {
  return isSecret(object) && isNamed(object) ? [stubOf(object)] : [];
}
