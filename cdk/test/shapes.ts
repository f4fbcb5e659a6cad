// One app on each shape of cluster. test/released has what each released version made of these, so they must not change.

import { type App, Stack, aws_ec2, aws_eks as v1, aws_eks_v2 as v2, aws_iam } from 'aws-cdk-lib';
import { Check, EksGate, GateAccess, type WaitOptions } from 'cdk-eks-gate';
import { importV1 } from './plain-gate';
import { after, importedCluster, object, v1Cluster, v2Cluster } from './support';

type Cluster = v1.ICluster | v2.ICluster;

const vpc = (stack: Stack) =>
  aws_ec2.Vpc.fromVpcAttributes(stack, 'Vpc', {
    vpcId: 'vpc-1',
    availabilityZones: ['a', 'b'],
    publicSubnetIds: ['subnet-3', 'subnet-4'],
    publicSubnetRouteTableIds: ['rtb-3', 'rtb-4'],
    privateSubnetIds: ['subnet-1', 'subnet-2'],
    privateSubnetRouteTableIds: ['rtb-1', 'rtb-2'],
  });

const first = (stack: Stack, props: Partial<v1.ClusterProps> = {}) => v1Cluster(stack, { vpc: vpc(stack), ...props });
const second = (stack: Stack) =>
  v2Cluster(stack, { vpc: vpc(stack), defaultCapacityType: v2.DefaultCapacityType.NODEGROUP });

/** EKS, and not CDK, writes this node group's line in aws-auth. */
function withOwnNodes(cluster: v1.Cluster) {
  const assumedBy = new aws_iam.ServicePrincipal('ec2.amazonaws.com');
  const nodeRole = new aws_iam.Role(cluster.stack, 'NodeRole', { assumedBy }).roleArn;
  new v1.CfnNodegroup(cluster.stack, 'Nodes', { clusterName: cluster.clusterName, nodeRole, subnets: ['subnet-1'] });
  return cluster;
}

function fill(cluster: Cluster, options: WaitOptions = {}) {
  const chart = (name: string) => cluster.addHelmChart(name, { chart: name, release: name, namespace: name });
  chart('aws-load-balancer-controller');
  chart('shop');
  const operator = chart('external-secrets');
  after(cluster.addManifest('Store', object('external-secrets.io/v1', 'ClusterSecretStore')), operator);
  EksGate.guard(cluster, options);
  ownGate(cluster.stack, cluster).node.addDependency(operator);
}

function ownGate(stack: Stack, cluster: Cluster) {
  const gone = Check.resource({ apiVersion: 'v1', kind: 'ConfigMap', name: 'gone', absent: true });
  const checks = [Check.crd('clustersecretstores.external-secrets.io')];
  return new EksGate(stack, 'OwnGate', { cluster, checks, deleteChecks: [gone] });
}

const alone = (create: (stack: Stack) => Cluster, options?: WaitOptions) => (app: App) => {
  const stack = new Stack(app, 'App');
  fill(create(stack), options);
  return [stack];
};

/** The later stack has a gate and no step, so only the gate makes it import anything. */
const withLaterStack = (create: (stack: Stack) => Cluster) => (app: App) => {
  const [stack, later] = [new Stack(app, 'App'), new Stack(app, 'Later')];
  ownGate(later, create(stack));
  return [stack, later];
};

export const SHAPES: Record<string, (app: App) => Stack[]> = {
  'config-map': alone(first),
  'api-and-config-map': alone((it) => first(it, { authenticationMode: v1.AuthenticationMode.API_AND_CONFIG_MAP })),
  api: alone((stack) => first(stack, { authenticationMode: v1.AuthenticationMode.API })),
  v2: alone(second),
  imported: alone(importV1, { access: GateAccess.ACCESS_ENTRY }),
  'imported-v2': alone(importedCluster),
  // Format version 2 refused to synthesize these two.
  'no-map': alone((stack) => withOwnNodes(first(stack, { defaultCapacity: 0 }))),
  'unlisted-nodes': alone((stack) => withOwnNodes(first(stack))),
  'later-config-map': withLaterStack(first),
  'later-v2': withLaterStack(second),
};
