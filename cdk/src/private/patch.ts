// What a `KubernetesPatch` changes. It names its object as kubectl does: `deployment/coredns`.

import type { CfnResource } from 'aws-cdk-lib';
import { textOf } from './template';

const WORKLOADS: [kind: string, spellings: RegExp][] = [
  ['Deployment', /^deploy(ments?)?$/],
  ['DaemonSet', /^(ds|daemonsets?)$/],
  ['StatefulSet', /^(sts|statefulsets?)$/],
];

export interface Target {
  /** A kind, a plural or a short name, in lower case. */
  readonly resource: string;
  /** Empty unless the patch spells it out. */
  readonly group: string;
  readonly name: string;
  readonly namespace: string;
  /** Its kind in `apps/v1`, if it is a workload. */
  readonly workload?: string;
}

export function targetOf(patch: CfnResource): Target {
  const [type = '', name = ''] = (textOf(patch, 'ResourceName') ?? '').split('/');
  const [resource = '', ...group] = type.toLowerCase().split('.');
  const workload = WORKLOADS.find(([, spellings]) => spellings.test(resource))?.[0];
  const namespace = textOf(patch, 'ResourceNamespace') ?? 'default';
  return { resource, group: group.join('.'), name, namespace, workload };
}

/** Whether the patch may be what an operator in `namespace` needs in order to work, such as `hostNetwork`. */
export function mayMend(patch: CfnResource, namespace: string | undefined): boolean {
  const target = targetOf(patch);
  const isOwnPart = /^(cm|configmaps?|sa|serviceaccounts?|secrets?|svc|services?)$/.test(target.resource);
  const isNear = namespace === undefined || target.namespace === namespace;
  return (
    /webhookconfiguration|^apiservice/.test(target.resource) || (isNear && (isOwnPart || Boolean(target.workload)))
  );
}
