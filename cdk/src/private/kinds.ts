import { WITHHELD } from './needs.generated';
import type { KubernetesObject } from './objects';
import { isRecord } from './template';

type Kind = Pick<KubernetesObject, 'group' | 'kind'>;

// Not every group under k8s.io is built in: the Gateway API and volume snapshots are CRDs.
const BUILT_IN_GROUPS = new Set([
  '',
  'apps',
  'autoscaling',
  'batch',
  'policy',
  ...[
    'admissionregistration',
    'apiextensions',
    'apiregistration',
    'certificates',
    'coordination',
    'discovery',
    'events',
    'flowcontrol.apiserver',
    'networking',
    'node',
    'rbac.authorization',
    'resource',
    'scheduling',
    'storage',
  ].map((name) => `${name}.k8s.io`),
]);

const WORKLOADS = new Set(['Pod', 'Deployment', 'StatefulSet', 'DaemonSet', 'ReplicaSet', 'Job', 'CronJob']);

export function isCustom(object: Kind): boolean {
  return !BUILT_IN_GROUPS.has(object.group);
}

export function isWorkload(object: Kind): boolean {
  return !isCustom(object) && WORKLOADS.has(object.kind);
}

export function isSecret(object: Kind): boolean {
  return object.group === '' && object.kind === 'Secret';
}

export function isCrd(object: Kind): boolean {
  return object.group === 'apiextensions.k8s.io' && object.kind === 'CustomResourceDefinition';
}

export function isCrdName(name: string): boolean {
  return /^[a-z][a-z0-9-]*(\.[a-z0-9-]+){2,}$/.test(name);
}

/** The kind that a CRD defines. */
export function definedBy(crd: KubernetesObject): Kind & { plural: string } {
  const spec = isRecord(crd.body.spec) ? crd.body.spec : {};
  const names = isRecord(spec.names) ? spec.names : {};
  return { group: String(spec.group), kind: String(names.kind), plural: String(names.plural) };
}

/** What a kind's resource may be called. Only the cluster knows, and a rule for a wrong guess grants nothing. */
export function pluralsOf(object: Kind): string[] {
  const name = object.kind.toLowerCase();
  if (name === 'endpoints' || object.group === 'constraints.gatekeeper.sh') {
    return [name];
  }
  if (/[^aeiou]y$/.test(name)) {
    return [`${name.slice(0, -1)}ies`];
  }
  const usual = /(s|x|z|ch|sh)$/.test(name) ? `${name}es` : `${name}s`;
  if (!isCustom(object)) {
    return [usual];
  }
  // Redis may stay as it is, Index become indices, and Cargo cargoes.
  const irregular = name.replace(/[ei]x$/, 'ices').replace(/o$/, 'oes');
  return /([^s]s|[ei]x|o)$/.test(name) ? [usual, irregular] : [usual];
}

/** From `pods` or `issuers.cert-manager.io`. */
export function splitResource(name: string): { group: string; plural: string } {
  const [plural = '', ...group] = name.split('.');
  return { group: group.join('.'), plural };
}

/** The right to dry-run these could not be confined: it would show Secrets, or reach past the admission policy. */
export function isOffLimits(resource: string): boolean {
  return new RegExp(WITHHELD).test(resource);
}
