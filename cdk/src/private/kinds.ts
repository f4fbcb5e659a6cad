import { NAMED_AS_KIND, PLURALS, POD_OWNERS, WITHHELD } from './needs.generated';
import type { KubernetesObject } from './objects';
import { isRecord } from './template';

export type Kind = Pick<KubernetesObject, 'group' | 'kind'>;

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

export function isCustom(object: Kind): boolean {
  return !BUILT_IN_GROUPS.has(object.group);
}

export function isWorkload(object: Kind): boolean {
  return hasPodTemplate(object) || (object.group === '' && object.kind === 'Pod');
}

export function hasPodTemplate({ group, kind }: Kind): boolean {
  return POD_OWNERS.some((it) => it.group === group && it.kind.toLowerCase() === kind.toLowerCase());
}

/** Whether the load balancer controller intercepts the kind, and may build something in AWS for it. */
export function isRouting({ group, kind }: Kind): boolean {
  return (
    (group === '' && kind === 'Service') ||
    (group === 'networking.k8s.io' && kind === 'Ingress') ||
    group === 'elbv2.k8s.aws'
  );
}

export function isNamespace(object: Kind): boolean {
  return object.group === '' && object.kind === 'Namespace';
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
function pluralsOf({ group, kind }: Kind): string[] {
  if (group === NAMED_AS_KIND) {
    return [kind.toLowerCase()];
  }
  const name = `^${kind.toLowerCase()}`;
  const [ending = '', endings = []] = PLURALS.find(([it]) => name.endsWith(it)) ?? [];
  const plurals = endings.map((plural) => name.slice(1, name.length - ending.length) + plural);
  return group.includes('.') && !group.endsWith('.k8s.io') ? plurals : plurals.slice(0, 1);
}

/** The names, such as `issuers.cert-manager.io`, that a kind may be served by. A CRD at hand or the user knows best. */
export function resourcesOf(object: Kind, objects: KubernetesObject[], given: Record<string, string> = {}): string[] {
  const { group, kind } = object;
  const definition = objects
    .filter(isCrd)
    .map(definedBy)
    .find((it) => it.group === group && it.kind === kind);
  const known = new Map(Object.entries(given));
  const plural = definition?.plural ?? known.get(`${kind}.${group}`) ?? known.get(kind);
  return (plural ? [plural] : pluralsOf(object)).map((it) => (group ? `${it}.${group}` : it));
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
