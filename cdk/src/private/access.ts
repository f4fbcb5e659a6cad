import { Token, aws_eks, type aws_iam } from 'aws-cdk-lib';
import type { Construct, IConstruct } from 'constructs';
import { type FunctionOptions, GateAccess } from '../options';
import type { Cluster } from './cluster';
import type { GateResource } from './gate-resource';
import type { Graph } from './graph';
import { clusterRole, confinement, enforcement, rulesOf, secretRoles } from './rbac';
import type { BoundCheck, IdentitySpec } from './spec';
import { type Properties, digest, resolve } from './template';

export interface AccessProps {
  readonly gates: GateResource[];
  readonly cluster: Cluster;
  readonly mode: GateAccess;
  readonly role: aws_iam.IRole;
  /** The name of the Kubernetes objects. */
  readonly name: string;
  readonly group: string;
  /** The order as it was before any access was added. */
  readonly graph: Graph;
}

/** How the role gets in. Whatever is known not to work is refused here, rather than after a wait of ten minutes. */
export function accessModeFor(
  gates: [GateResource, ...GateResource[]],
  cluster: Cluster,
  options: FunctionOptions,
): GateAccess {
  const refuse = (problem: string): never => {
    throw new Error(`${gates[0].owner.node.path}: ${problem}`);
  };
  const direct = gates.filter((gate) => !gate.options.assumeRole);
  const differs = (a: string, b: string): boolean => a !== b && !Token.isUnresolved(a) && !Token.isUnresolved(b);
  if (direct.some((gate) => differs(gate.stack.account, cluster.stack.account))) {
    refuse('the cluster is in another account. Pass `assumeRole`.');
  }
  if (
    gates.some(
      (gate) => differs(gate.options.region ?? gate.stack.region, cluster.stack.region) && !gate.options.region,
    )
  ) {
    refuse(`the cluster is in ${cluster.stack.region}. Pass that as \`region\`.`);
  }

  let mode = options.access;
  if (options.role ?? direct.length === 0) {
    mode ??= GateAccess.NONE;
  }
  if (mode !== GateAccess.NONE && !cluster.hasKubectl) {
    refuse(
      'the cluster has no kubectl provider to install RBAC with. Give it `kubectlProviderOptions`, or on an import ' +
        '`kubectlProvider` or `kubectlRoleArn`. Or pass a `role` that already has access.',
    );
  }
  if (mode === undefined && cluster.hasAccessEntries === undefined) {
    refuse(
      "an imported cluster's authentication mode is not known. Pass `access: GateAccess.ACCESS_ENTRY` if it includes " +
        'API. For CONFIG_MAP, map a role to a group in aws-auth and pass `role`, `kubernetesGroup` and ' +
        '`access: GateAccess.RBAC_ONLY`.',
    );
  }
  mode ??= cluster.hasAccessEntries ? GateAccess.ACCESS_ENTRY : GateAccess.AWS_AUTH;

  if (mode === GateAccess.ACCESS_ENTRY && cluster.hasAccessEntries === false) {
    refuse('the cluster is in CONFIG_MAP mode, which has no access entries. Leave `access` out, or change the mode.');
  }
  if (mode === GateAccess.AWS_AUTH && !cluster.awsAuthOwner) {
    refuse("this app does not write the cluster's aws-auth. Pass `GateAccess.ACCESS_ENTRY` or `GateAccess.RBAC_ONLY`.");
  }
  if (mode === GateAccess.RBAC_ONLY && !options.kubernetesGroup) {
    refuse('`GateAccess.RBAC_ONLY` needs the `kubernetesGroup` that the role is mapped to.');
  }
  if (!options.role && direct.length > 0 && (mode === GateAccess.RBAC_ONLY || mode === GateAccess.NONE)) {
    refuse(
      `with \`GateAccess.${mode}\` nothing would let a new role into the cluster. Pass a \`role\` that is let in.`,
    );
  }
  if (mode !== GateAccess.NONE && options.kubernetesGroup?.startsWith('system:')) {
    refuse('the members of `kubernetesGroup` are confined to dry runs, so it cannot be a `system:` group.');
  }
  if (mode !== GateAccess.NONE && cluster.lacksAdmissionPolicies) {
    refuse('confining the gate to dry runs needs Kubernetes 1.30. Upgrade, or pass a `role` that already has access.');
  }
  return mode;
}

/** Everything that is added in `scope` is there before the gates that depend on it, and stays until they are gone. */
export function installAccess(scope: Construct, props: AccessProps): void {
  const { gates, cluster, mode, role, name, group } = props;
  enforce(scope, props);
  if (mode === GateAccess.NONE) {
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
      grant(`Secrets${digest(resolve(gate, namespace).value, 8)}`, objects, ...props.graph.needs(gate));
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
  const awsAuth = mode === GateAccess.AWS_AUTH ? cluster.awsAuthOwner?.awsAuth : undefined;
  if (awsAuth) {
    awsAuth.addRoleMapping(role, { username: `${name}:{{SessionName}}`, groups: [group] });
    for (const gate of gates) {
      gate.node.addDependency(awsAuth);
    }
  }
}

function namesTokens(check: BoundCheck): boolean {
  return Token.isUnresolved(JSON.stringify(rulesOf([check])));
}

function enforce(scope: Construct, { gates, cluster, name }: AccessProps): void {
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
