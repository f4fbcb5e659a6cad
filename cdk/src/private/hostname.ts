// The check behind `EksGate.hostname`.

import type { CfnResource } from 'aws-cdk-lib';
import type { HostnameOptions } from '../options';
import { isRouting } from './kinds';
import { type KubernetesObject, objectsOf } from './objects';
import type { CheckSource, ResourceSpec } from './spec';
import { ownerOf } from './steps';
import { isRecord, textOf } from './template';

export const HOSTNAME = 'Hostname';

export function hostnameSource(step: CfnResource, options: HostnameOptions): CheckSource {
  if (options.service && options.ingress) {
    throw new Error(`${ownerOf(step).node.path}: EksGate.hostname takes \`service\` or \`ingress\`, not both.`);
  }
  const spec = (): ResourceSpec => {
    const { kind, name, namespace } = targetOf(step, options);
    return {
      Type: 'Resource',
      ApiVersion: kind === 'Service' ? 'v1' : 'networking.k8s.io/v1',
      Kind: kind,
      Namespace: options.namespace ?? namespace ?? textOf(step, 'Namespace') ?? 'default',
      Name: name,
      Outputs: { [HOSTNAME]: '{.status.loadBalancer.ingress[0].hostname}' },
    };
  };
  return { upstream: [step], outputs: [HOSTNAME], bind: () => [{ spec: spec() }] };
}

function targetOf(step: CfnResource, options: HostnameOptions): Pick<KubernetesObject, 'kind' | 'name' | 'namespace'> {
  const candidates = objectsOf(step).filter(getsAddress);
  const name = options.service ?? options.ingress;
  if (name) {
    const kind = options.service ? 'Service' : 'Ingress';
    return candidates.find((object) => object.kind === kind && object.name === name) ?? { kind, name };
  }
  const [only, ...others] = candidates;
  if (!only || others.length > 0) {
    throw new Error(
      `${ownerOf(step).node.path} does not show exactly one Ingress or Service of type LoadBalancer. ` +
        'Pass `service` or `ingress` to EksGate.hostname.',
    );
  }
  return only;
}

function getsAddress(object: KubernetesObject): boolean {
  const { kind, body } = object;
  return isRouting(object) && (kind === 'Ingress' || (isRecord(body.spec) && body.spec.type === 'LoadBalancer'));
}
