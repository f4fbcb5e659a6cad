// The library never writes aws-auth. But deployed stacks have a line of its own there, and CDK writes the map whole
// whenever it changes. These two keep the update that takes the line away from cutting the nodes off.

import { CfnResource, Duration, RemovalPolicy, Stage, aws_eks } from 'aws-cdk-lib';
import { Construct } from 'constructs';
import { addressIn, isSameCluster } from './address';
import type { Cluster } from './cluster';
import { GateResource } from './gate-resource';
import { type Graph, resourcesIn } from './graph';
import { homeIn } from './placement';
import { resourceSource } from './resource-check';
import { stepOf, stepsIn } from './steps';
import { resolve, textOf } from './template';

const MAP_ID = 'AwsAuth';

/** EKS adds a line by itself for the role in this property of each of these. */
const ROLES_THAT_EKS_MAPS = new Map([
  ['AWS::EKS::Nodegroup', 'NodeRole'],
  ['AWS::EKS::FargateProfile', 'PodExecutionRoleArn'],
]);

/**
 * Where the app has no map, a deployed stack may have one that the library made, and CloudFormation would delete it.
 *
 * So its logical id stays, with an object that the API server answers and does not store.
 */
export function keepLogicalId({ awsAuthOwner: cluster }: Cluster, graphOf: () => Graph): void {
  // The `awsAuth` getter would make the map.
  if (!cluster || cluster.node.tryFindChild(MAP_ID)) {
    return;
  }
  const earlier = resourcesIn(cluster.stack).filter((it) => it.cfnResourceType.startsWith('Custom::'));
  const manifest = [
    { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview', metadata: { name: 'eks-gate' } },
  ];
  const props = { cluster, manifest, overwrite: true, prune: false };
  const step = stepOf(new aws_eks.KubernetesManifest(new Construct(cluster, MAP_ID), 'manifest', props), 'manifest');
  step.applyRemovalPolicy(RemovalPolicy.RETAIN);
  // Rolling this resource back would write the old map, so whatever is likely to fail goes first.
  const graph = graphOf();
  for (const resource of earlier.reverse()) {
    graph.tryOrder(step, resource);
  }
}

/** Where the app's map lacks a role that EKS has mapped, fails the one update that would write it on our account. */
export function protectUnlistedRoles(cluster: Cluster): void {
  const awsAuth = cluster.hasAccessEntries ? undefined : cluster.awsAuthOwner?.node.tryFindChild(MAP_ID);
  const [map] = awsAuth ? stepsIn(awsAuth, 'manifest') : [];
  const unlisted = map ? unlistedIn(map, cluster) : [];
  if (!map || unlisted.length === 0) {
    return;
  }
  const advice =
    `this update would drop the line that EKS wrote for ${unlisted.map(({ node }) => node.path).join(' and ')}. ` +
    'List its role with cluster.awsAuth.addRoleMapping';
  const hasNoLineOfOurs = resourceSource({
    apiVersion: 'v1',
    kind: 'ConfigMap',
    namespace: 'kube-system',
    all: true,
    where: "metadata.name == 'aws-auth' && has(data.mapRoles) && data.mapRoles.contains('eks-gate-')",
    absent: true,
    // Always true. The Reason quotes it.
    failWhen: `${JSON.stringify(advice)} != ''`,
  });
  const gate = new GateResource(new Construct(homeIn(cluster.stack), `${cluster.key}:AwsAuthIsComplete`), {
    cluster: cluster.construct,
    options: { stableFor: Duration.seconds(0) },
    checks: [hasNoLineOfOurs],
    runsOnce: true,
  });
  map.node.addDependency(gate);
}

function unlistedIn(map: CfnResource, cluster: Cluster): CfnResource[] {
  return resourcesIn(Stage.of(cluster.stack) ?? cluster.stack).filter((resource) => {
    const property = ROLES_THAT_EKS_MAPS.get(resource.cfnResourceType);
    const role = property && textOf(resource, property);
    return role && isSameCluster(addressIn(resource), cluster.address) && !mentions(map, resource, role);
  });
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
