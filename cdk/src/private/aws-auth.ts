// CDK writes the aws-auth ConfigMap whole, so each change to it drops every line that the app does not know of.

import { CfnResource, Lazy, RemovalPolicy, Stack, Stage, aws_iam, type aws_eks } from 'aws-cdk-lib';
import { addressIn, isSameCluster } from './address';
import type { Cluster } from './cluster';
import { resourcesIn } from './graph';
import { homeIn } from './placement';
import { stepOf } from './steps';
import { resolve, textOf } from './template';

/** EKS adds a line by itself for the role in this property of each of these. */
const ROLES_THAT_EKS_MAPS = new Map([
  ['AWS::EKS::Nodegroup', 'NodeRole'],
  ['AWS::EKS::FargateProfile', 'PodExecutionRoleArn'],
]);

/** Why a new line in the map would, or could, drop another. */
export function harmOfMapping(cluster: Cluster): string | undefined {
  // The `awsAuth` getter would make the map.
  const awsAuth = cluster.construct.node.tryFindChild('AwsAuth');
  const map = awsAuth && stepOf(awsAuth, 'manifest');
  const unmapped = resourcesIn(Stage.of(cluster.stack) ?? cluster.stack).filter((resource) => {
    const property = ROLES_THAT_EKS_MAPS.get(resource.cfnResourceType);
    const role = property && textOf(resource, property);
    return role && isSameCluster(addressIn(resource), cluster.address) && !(map && mentions(map, resource, role));
  });
  if (map && unmapped.length === 0) {
    return undefined;
  }
  const victims = unmapped.map(({ node }) => node.path).join(' and ') || 'node groups and Fargate profiles';
  return (
    `letting the gate in would overwrite the cluster's aws-auth, and drop the lines that EKS wrote for ${victims}. ` +
    'The ways out:\n' +
    '  1. List every role that is in the map with `cluster.awsAuth.addRoleMapping`. The map is then retained.\n' +
    '  2. Set `authenticationMode` to API_AND_CONFIG_MAP and leave `access` out, so the gate gets an access entry.\n' +
    '  3. Map a role yourself, and pass `role`, `kubernetesGroup` and `access: GateAccess.RBAC_ONLY`.\n' +
    'If this stack was ever deployed with a gate, deploy 1 before 2 or 3, or before removing the gates. Otherwise ' +
    'CloudFormation deletes aws-auth.'
  );
}

function mentions(map: CfnResource, scope: CfnResource, roleArn: string): boolean {
  const [lines, role] = [resolve(map, textOf(map, 'Manifest')), resolve(scope, roleArn)];
  const made = role.references.map(([, { target }]) => target).filter((target) => CfnResource.isCfnResource(target));
  if (made.length > 0) {
    return made.every((target) => lines.references.some(([, reference]) => reference.target === target));
  }
  // A line has no path, and may spell the partition and the account in another way.
  const text = JSON.stringify(role.value);
  const name = /:role\/(?:[^"]*\/)?([\w+=,.@-]+)"/.exec(text)?.[1];
  return JSON.stringify(lines.value).includes(name ? `:role/${name}\\` : text);
}

/** Adds a line to a map that `harmOfMapping` has passed, and returns the map. */
export function mapRole(owner: aws_eks.Cluster, role: aws_iam.IRole, name: string, group: string): CfnResource {
  const arn = Lazy.uncachedString({ produce: () => arnWithoutPath(role) });
  const mapped = aws_iam.Role.fromRoleArn(homeIn(Stack.of(role)), `${name}:Mapped`, arn, { mutable: false });
  owner.awsAuth.addRoleMapping(mapped, { username: `${name}:{{SessionName}}`, groups: [group] });
  const map = stepOf(owner.awsAuth, 'manifest');
  // Deleting the map cuts the nodes off. It goes with its cluster.
  map.applyRemovalPolicy(RemovalPolicy.RETAIN);
  return map;
}

/** The authenticator compares ARNs without their path. Ask late, since an aspect may set one. */
function arnWithoutPath(role: aws_iam.IRole): string {
  const resource = role.node.defaultChild;
  if (!CfnResource.isCfnResource(resource)) {
    return role.roleArn.replace(/:role\/.*\//, ':role/');
  }
  const path = textOf(resource, 'Path') ?? '/';
  const parts = { service: 'iam', region: '', resource: 'role', resourceName: resource.ref };
  return path === '/' ? role.roleArn : resource.stack.formatArn(parts);
}
