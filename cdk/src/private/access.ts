import { Token, aws_eks } from 'aws-cdk-lib';
import type { IConstruct } from 'constructs';
import { GateAccess } from '../options';
import type { GateResource } from './gate-resource';
import type { Graph } from './graph';
import { clusterRole, confinement, enforcement, rulesOf, secretRoles } from './rbac';
import type { Settings } from './settings';
import type { BoundCheck, IdentitySpec } from './spec';
import { type Properties, digest, resolve } from './template';

/**
 * Everything that is added in the function's scope is there before its gates, and stays until they are gone.
 *
 * @param graph the order as it was before any access was added
 */
export function installAccess(settings: Settings, gates: GateResource[], graph: Graph): void {
  const { cluster, mode, role, scope, uniqueName: name } = settings;
  const group = settings.options.kubernetesGroup ?? name;
  enforce(settings, gates);
  if (mode === 'KUBECTL' || mode === GateAccess.NONE) {
    return;
  }

  // kubectl deletes a manifest's objects in the order that it made them, so only a second manifest can outlast the first.
  const policy = cluster.apply(scope, 'DryRunOnly', confinement(name, group));
  const shared = gates.flatMap((gate) => gate.checks).filter((check) => !namesTokens(check));
  if (shared.length > 0) {
    cluster.apply(scope, 'Rbac', clusterRole(name, group, shared)).node.addDependency(policy);
  }

  for (const gate of gates) {
    const ownName = `${name}-${digest(gate.node.path, 8)}`;
    const grant = (id: string, objects: Properties[], ...needs: IConstruct[]): void => {
      const manifest = cluster.apply(gate.owner, id, objects);
      manifest.node.addDependency(policy, ...needs);
      gate.node.addDependency(manifest);
    };
    // The shared role is narrowed before a removed gate is deleted, and must not wait for a name that some gate holds back.
    const own = [...gate.checks.filter(namesTokens), ...gate.deleteChecks];
    if (own.length > 0) {
      grant('Rbac', clusterRole(ownName, group, own));
    }
    for (const [namespace, objects] of secretRoles(ownName, group, [...gate.checks, ...gate.deleteChecks])) {
      // Among what the gate waits for is whatever makes the namespace.
      grant(`Secrets${digest(resolve(gate, namespace).value, 8)}`, objects, ...graph.needs(gate));
    }
  }

  if (mode === GateAccess.ACCESS_ENTRY) {
    // The L2 construct has no Kubernetes groups.
    new aws_eks.CfnAccessEntry(scope, 'AccessEntry', {
      clusterName: cluster.name,
      principalArn: role.roleArn,
      kubernetesGroups: [group],
    });
  }
}

function namesTokens(check: BoundCheck): boolean {
  return Token.isUnresolved(JSON.stringify(rulesOf([check])));
}

function enforce({ cluster, scope, uniqueName: name }: Settings, gates: GateResource[]): void {
  const enforced = gates.flatMap((gate) =>
    gate.checks.filter((check) => check.enforce).map((check) => ({ gate, check })),
  );
  for (const { gate, check } of enforced) {
    const spec = check.spec as IdentitySpec;
    if (Token.isUnresolved(spec.Namespace + spec.ServiceAccount)) {
      throw new Error(`${gate.owner.node.path}: \`enforce\` needs a namespace and an account that are known at synth.`);
    }
    if (!cluster.hasKubectl || cluster.lacksAdmissionPolicies) {
      throw new Error(
        `${gate.owner.node.path}: \`enforce\` needs Kubernetes 1.30 and a cluster with a kubectl provider.`,
      );
    }
    const account = digest([spec.Namespace, spec.ServiceAccount], 8);
    if (!scope.node.tryFindChild(`Enforce${account}`)) {
      cluster.apply(scope, `Enforce${account}`, enforcement(`${name}-enforce-${account}`, spec));
    }
  }
}
