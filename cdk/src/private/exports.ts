// CloudFormation refuses to drop an export that is imported, and CDK deploys the exporting stack first. So whatever a
// later stack's function would import is exported whether or not that stack has a gate today.

import { CfnParameter, CfnResource, type Stack, Token } from 'aws-cdk-lib';
import { GateAccess } from '../options';
import { mapRole } from './aws-auth';
import { rootStackOf } from './placement';
import type { Settings } from './settings';
import { resolve } from './template';

/** Makes what other stacks must hold for this function, without the function. */
export function keepExportsFor(settings: Settings, assumedRoleArn: string | undefined, hasFunction: boolean): void {
  const { cluster, mode, network, options, stack, uniqueName } = settings;
  const isMapped = mode === GateAccess.AWS_AUTH && !options.role;
  const role = isMapped ? settings.role : options.role;
  if (isMapped && role && cluster.awsAuthOwner && !hasFunction) {
    // With no gate there is no RBAC for the group and no policy for the role, so the line grants nothing.
    mapRole(cluster.awsAuthOwner, role, uniqueName, options.kubernetesGroup ?? uniqueName);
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
