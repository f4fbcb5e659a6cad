// The same documents as `eks-gate access --offline` and `eks-gate enforce` print. test/handler.test.ts compares them.

import { definedBy, isCrd, isOffLimits, pluralsOf, splitResource } from './kinds';
import { groupOf } from './objects';
import type { BoundCheck, IdentitySpec, ResourceSpec } from './spec';
import type { Properties } from './template';

const RBAC = 'rbac.authorization.k8s.io';
const ADMISSION = 'admissionregistration.k8s.io';
const CRDS = 'customresourcedefinitions.apiextensions.k8s.io';
const API_SERVICES = 'apiservices.apiregistration.k8s.io';
const AGENTS = ['', '-hybrid', '-hybrid-bottlerocket'].map((variant) => `eks-pod-identity-agent${variant}`);
const IS_DRY_RUN = 'has(request.dryRun) && request.dryRun';

/** One verb on a resource such as `deployments.apps`, or on one object of it. */
type Grant = [verb: string, resource: string, name?: string];

const TO_INSPECT_WEBHOOKS: Grant[] = [
  ...[
    `mutatingwebhookconfigurations.${ADMISSION}`,
    `validatingwebhookconfigurations.${ADMISSION}`,
    CRDS,
    'endpointslices.discovery.k8s.io',
    'deployments.apps',
    'statefulsets.apps',
    'daemonsets.apps',
    'namespaces',
    'pods',
  ].map((resource): Grant => ['list', resource]),
  ...[CRDS, API_SERVICES, 'namespaces', 'services'].map((resource): Grant => ['get', resource]),
];

function grantsOf({ spec, objects = [], plural }: BoundCheck): Grant[] {
  const qualified = (plurals: string[], group: string): string[] =>
    plurals.map((it) => (group ? `${it}.${group}` : it));
  const probes = (resources: string[] = []): Grant[] => resources.map((resource) => ['create', resource]);
  switch (spec.Type) {
    case 'Webhook':
      return [...TO_INSPECT_WEBHOOKS, ...probes(spec.ProbeResources)];
    case 'Operator':
      return [...TO_INSPECT_WEBHOOKS, ...probes(spec.ProbeResources), ['list', 'services'], ['list', API_SERVICES]];
    case 'PodIdentity':
      return [['create', 'pods'], ...AGENTS.map((agent): Grant => ['get', 'daemonsets.apps', agent])];
    case 'Irsa':
      return [...probes(['pods']), ['get', 'serviceaccounts', spec.ServiceAccount]];
    case 'ServiceAccount':
      return [['get', 'serviceaccounts', spec.Name]];
    case 'Crd':
      return [
        ['get', CRDS, spec.Name],
        ['list', spec.Name],
      ];
    case 'Resource': {
      const group = groupOf(spec.ApiVersion);
      const resources = isSecret(spec)
        ? []
        : qualified(plural ? [plural] : pluralsOf({ group, kind: spec.Kind }), group);
      // A kind's own rule depends on whether its CRD gives it a status.
      const readsCrd = group.includes('.') && !spec.Condition && !spec.JsonPath && !spec.Absent;
      return resources.flatMap((resource): Grant[] => [
        spec.Name ? ['get', resource, spec.Name] : ['list', resource],
        ...(readsCrd ? [['get', CRDS, resource] satisfies Grant] : []),
      ]);
    }
    case 'Manifest': {
      const defined = objects.filter(isCrd).map(definedBy);
      const writes = objects.flatMap(({ group, kind, name }) => {
        const definition = defined.find((it) => it.group === group && it.kind === kind);
        const plurals = definition ? [definition.plural] : pluralsOf({ group, kind });
        const allowed = plurals.filter((it) => !isOffLimits(group, it));
        return qualified(allowed, group).flatMap((resource): Grant[] => [
          ['create', resource],
          ...(name ? ['get', 'patch'] : []).map((verb): Grant => [verb, resource, name]),
        ]);
      });
      return [...TO_INSPECT_WEBHOOKS, ...writes];
    }
  }
}

function isSecret(spec: ResourceSpec): boolean {
  return spec.ApiVersion === 'v1' && spec.Kind.toLowerCase() === 'secret';
}

/** One rule for each resource and set of names. Names keep their order, since a token's text differs between runs. */
export function rulesOf(checks: BoundCheck[]): Properties[] {
  const grants = checks.flatMap(grantsOf);
  const rules = [...new Set(grants.map(([, resource]) => resource))].sort().flatMap((resource) => {
    const own = grants.filter((grant) => grant[1] === resource);
    const verbsByNames = new Map<string, string[]>();
    for (const verb of [...new Set(own.map(([it]) => it))].sort()) {
      const names = own.filter(([it]) => it === verb).map(([, , name]) => name);
      const key = JSON.stringify(names.includes(undefined) ? [] : [...new Set(names)]);
      verbsByNames.set(key, [...(verbsByNames.get(key) ?? []), verb]);
    }
    const { group, plural } = splitResource(resource);
    return [...verbsByNames].map(([key, verbs]) => {
      const names = JSON.parse(key) as string[];
      return { apiGroups: [group], resources: [plural], verbs, ...(names.length > 0 && { resourceNames: names }) };
    });
  });
  // The API server's counters are the only proof for a webhook that fails open.
  const probesWebhooks = checks.some(({ spec }) => ['Webhook', 'Operator', 'Manifest'].includes(spec.Type));
  return probesWebhooks ? [...rules, { nonResourceURLs: ['/metrics', '/metrics/slis'], verbs: ['get'] }] : rules;
}

/** Cluster-wide, because the namespaces that are probed often do not exist yet. */
export function clusterRole(name: string, group: string, checks: BoundCheck[]): Properties[] {
  return bound('ClusterRole', { name }, group, rulesOf(checks));
}

/** A role and its binding for each namespace in which a Secret is read. */
export function secretRoles(name: string, group: string, checks: BoundCheck[]): Map<string, Properties[]> {
  const secrets = new Map<string, Set<string>>();
  for (const { spec } of checks) {
    const secret =
      (spec.Type === 'ServiceAccount' && spec.TokenSecret) || (spec.Type === 'Resource' && isSecret(spec) && spec.Name);
    if (secret) {
      const namespace = spec.Namespace ?? 'default';
      secrets.set(namespace, (secrets.get(namespace) ?? new Set<string>()).add(secret));
    }
  }
  return new Map(
    [...secrets].map(([namespace, names]) => {
      const rule = { apiGroups: [''], resources: ['secrets'], resourceNames: [...names], verbs: ['get'] };
      return [namespace, bound('Role', { name, namespace }, group, [rule])];
    }),
  );
}

function bound(
  kind: string,
  metadata: { name: string; namespace?: string },
  group: string,
  rules: Properties[],
): Properties[] {
  return [
    { apiVersion: `${RBAC}/v1`, kind, metadata, rules },
    {
      apiVersion: `${RBAC}/v1`,
      kind: `${kind}Binding`,
      metadata,
      roleRef: { apiGroup: RBAC, kind, name: metadata.name },
      subjects: [{ apiGroup: RBAC, kind: 'Group', name: group }],
    },
  ];
}

/** A dry run needs the verb of the real request. This takes the real request away again. */
export function confinement(name: string, group: string): Properties[] {
  const isMember = `has(request.userInfo.groups) && ${JSON.stringify(group)} in request.userInfo.groups`;
  return policy(`${name}-dry-run-only`, {
    matchConstraints: {
      resourceRules: [{ apiGroups: ['*'], apiVersions: ['*'], operations: ['*'], resources: ['*/*'] }],
    },
    matchConditions: [{ name: 'is-the-gate', expression: isMember }],
    validations: [{ expression: IS_DRY_RUN, reason: 'Forbidden', message: 'eks-gate may only make dry runs' }],
  });
}

/** Refuses an account's Pods unless EKS injected them. Dry runs pass, so that the gate can see what they lack. */
export function enforcement(name: string, spec: IdentitySpec): Properties[] {
  const { Namespace: namespace, ServiceAccount: account } = spec;
  const [variable, mechanism] =
    spec.Type === 'Irsa'
      ? ['AWS_WEB_IDENTITY_TOKEN_FILE', 'IRSA']
      : ['AWS_CONTAINER_CREDENTIALS_FULL_URI', 'Pod Identity'];
  const isTheAccount = `has(object.spec.serviceAccountName) && object.spec.serviceAccountName == ${JSON.stringify(account)}`;
  return policy(name, {
    matchConstraints: {
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
      resourceRules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] }],
    },
    matchConditions: [
      { name: 'is-the-account', expression: isTheAccount },
      { name: 'is-real', expression: `!(${IS_DRY_RUN})` },
    ],
    validations: [
      {
        expression: `object.spec.containers.exists(c, has(c.env) && c.env.exists(e, e.name == "${variable}"))`,
        reason: 'Forbidden',
        message: `EKS did not inject ${mechanism} credentials for ${namespace}/${account}; the Pod would run as its node`,
      },
    ],
  });
}

function policy(name: string, spec: Properties): Properties[] {
  const common = { apiVersion: `${ADMISSION}/v1`, metadata: { name } };
  return [
    { ...common, kind: 'ValidatingAdmissionPolicy', spec: { ...spec, failurePolicy: 'Fail' } },
    { ...common, kind: 'ValidatingAdmissionPolicyBinding', spec: { policyName: name, validationActions: ['Deny'] } },
  ];
}
