// Who may assume which role. Within an account a trust policy that names a role is all the permission that it needs.

import { Annotations, aws_iam } from 'aws-cdk-lib';
import { rootStackOf } from './placement';
import type { Caller, Settings } from './settings';
import { resolve } from './template';

/**
 * The function runs as kubectl's handler, and assumes its own role to call AWS.
 *
 * So the handler's role gains no policy. It may be an immutable import, and its inline policies share one size limit.
 */
export function trustKubectlHandler(settings: Settings, handlerRole: aws_iam.IRole): void {
  allow(settings.ownRole, handlerRole);
}

/** Has each `assumeRole` trust the gates' role, or says that the user must. */
export function trustGates({ role, options }: Settings, callers: Caller[]): void {
  const distinct = new Map(callers.map((it) => [[it.options.assumeRole?.node.path, it.options.externalId].join(), it]));
  for (const {
    owner,
    options: { assumeRole, externalId },
  } of distinct.values()) {
    if (!assumeRole) {
      continue;
    }
    const isOwned = aws_iam.Role.isRole(assumeRole);
    // The gate refers to the assumed role, so that role's stack cannot refer to the gate's in turn.
    const sources = resolve(role, role.roleArn).references.map(([, { target }]) => target);
    if (
      isOwned &&
      sources.every((source) => source === role.stack || rootStackOf(source) === rootStackOf(assumeRole))
    ) {
      allow(assumeRole, role, externalId);
    } else if (!options.role && !(isOwned && trustsAccount(assumeRole))) {
      Annotations.of(owner).addWarningV2(
        'eks-gate:assumeRoleTrust',
        `${assumeRole.node.path} is imported or in another stack, so the library cannot make it trust the gate. The ` +
          'deployment fails unless its trust policy names the account, or the role that `EksGate.functionRole` gives.',
      );
    }
  }
}

function allow(role: aws_iam.Role, assumer: aws_iam.IRole, externalId?: string): void {
  const conditions = externalId ? { StringEquals: { 'sts:ExternalId': externalId } } : undefined;
  const principals = [new aws_iam.ArnPrincipal(assumer.roleArn)];
  role.assumeRolePolicy?.addStatements(
    new aws_iam.PolicyStatement({ actions: ['sts:AssumeRole'], principals, conditions }),
  );
}

function trustsAccount(role: aws_iam.Role): boolean {
  return JSON.stringify(resolve(role, role.assumeRolePolicy).value).includes(':root"');
}
