// CloudFormation refuses to drop an export that is imported, and CDK deploys the exporting stack first. So whatever a
// later stack's function would import is exported whether or not that stack has a gate today.

import { CfnParameter, CfnResource, type Stack, Token } from 'aws-cdk-lib';
import { GateAccess } from '../options';
import { rootStackOf } from './placement';
import type { Settings } from './settings';
import { resolve } from './template';
import { trustKubectlHandler } from './trust';

/** Makes what other stacks must hold for this function, without the function. */
export function keepExportsFor(settings: Settings, assumedRoleArn: string | undefined, hasFunction: boolean): void {
  const { cluster, hasRemoteRole, mode, network, options, stack } = settings;
  const role = hasRemoteRole ? settings.role : options.role;
  if (hasRemoteRole && !hasFunction) {
    // With no function the role has no policy, so this grants nothing.
    trustKubectlHandler(settings, cluster.useKubectl(cluster.emptyScope).handlerRole);
  }
  exportTo(stack, [
    cluster.name,
    mode === GateAccess.NONE ? [] : cluster.kubectlAttributes,
    [network?.subnetIds, network?.securityGroupIds],
    [role?.roleArn, role?.roleName, assumedRoleArn],
    [options.logGroup?.logGroupArn, options.logGroup?.logGroupName, options.environment],
  ]);
}

function exportTo(importer: Stack, values: unknown): void {
  for (const [, reference] of resolve(importer, values).references) {
    const { target } = reference;
    const isExportable = CfnResource.isCfnResource(target) || target instanceof CfnParameter;
    if (isExportable && rootStackOf(target) !== rootStackOf(importer)) {
      rootStackOf(target).exportValue(Token.asString(reference));
    }
  }
}
