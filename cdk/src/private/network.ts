import { Annotations, type CfnResource, type Stage, type aws_ec2 } from 'aws-cdk-lib';
import type { IConstruct } from 'constructs';
import type { FunctionOptions } from '../options';
import type { Cluster, Placement } from './cluster';
import { resourcesIn } from './graph';
import { Refusal } from './refusal';
import { propertiesOf, resolve, textOf } from './template';

export interface Network extends Placement {
  readonly vpc?: aws_ec2.IVpc;
}

/** Where the function runs, if in a VPC. */
export function networkFor(gate: IConstruct, cluster: Cluster, options: FunctionOptions): Network | undefined {
  const refuse = (problem: string): never => {
    throw new Refusal(gate, problem);
  };
  const kubectl = cluster.kubectlPlacement;
  const told = Boolean(options.vpc ?? options.vpcSubnets ?? options.securityGroups);
  if (options.placeInVpc === false && (told || cluster.isPrivate)) {
    refuse(
      told
        ? '`placeInVpc: false` contradicts `vpc`, `vpcSubnets` and `securityGroups`.'
        : "the cluster's endpoint is not open to the internet, so the function must run in its VPC. Remove `placeInVpc`.",
    );
  }
  if (!(options.placeInVpc ?? (told || kubectl !== undefined || cluster.isPrivate))) {
    return undefined;
  }

  const vpc = options.vpc ?? cluster.vpc;
  const inOwnVpc = options.vpc === undefined || options.vpc.vpcId === cluster.vpc?.vpcId || !cluster.vpc;
  let subnetIds = inOwnVpc && !options.vpcSubnets ? kubectl?.subnetIds : undefined;
  if (!subnetIds) {
    const selected = (vpc ?? refuse("the cluster's VPC is not known. Pass `vpc`.")).selectSubnets(options.vpcSubnets);
    if (selected.hasPublic) {
      refuse('a function in a public subnet reaches nothing. Pass private `vpcSubnets`.');
    }
    subnetIds = selected.subnetIds;
  }

  const usual = kubectl?.securityGroupIds.length ? kubectl.securityGroupIds : [cluster.securityGroupId ?? []].flat();
  const securityGroupIds = options.securityGroups?.map((group) => group.securityGroupId) ?? (inOwnVpc ? usual : []);
  if (securityGroupIds.length === 0) {
    refuse('pass `securityGroups` that the cluster admits on port 443.');
  }
  return { vpc, subnetIds, securityGroupIds };
}

/** What carries the function's traffic. If any of it went first, the last Delete could not be answered. */
export function pathsOf(network: Network, stage: Stage): CfnResource[] {
  const { vpc } = network;
  const all = resourcesIn(stage);
  const endpoints = endpointsOf(network, all);
  const routeTables = [...(vpc?.privateSubnets ?? []), ...(vpc?.isolatedSubnets ?? [])]
    .filter((subnet) => network.subnetIds.includes(subnet.subnetId))
    .flatMap((subnet) => resourcesIn(subnet).filter((resource) => resource.cfnResourceType === 'AWS::EC2::RouteTable'))
    .map((table) => table.ref);
  const routes = ofType(all, 'Route').filter((route) => routeTables.includes(textOf(route, 'RouteTableId') ?? ''));

  const endpointGroups = endpoints.flatMap((endpoint) =>
    resolve(endpoint, propertiesOf(endpoint).securityGroupIds).references.map(([, group]) => group.toString()),
  );
  const groups = [...network.securityGroupIds, ...endpointGroups];
  const rules = [
    ...ofType(all, 'SecurityGroupEgress').filter((rule) => groups.includes(textOf(rule, 'GroupId') ?? '')),
    ...ofType(all, 'SecurityGroupIngress').filter(
      (rule) =>
        endpointGroups.includes(textOf(rule, 'GroupId') ?? '') ||
        network.securityGroupIds.includes(textOf(rule, 'SourceSecurityGroupId') ?? ''),
    ),
  ];
  return [...new Set([...(vpc ? resourcesIn(vpc) : []), ...endpoints, ...routes, ...rules])];
}

/** A warning, not an error: a route that this app does not define may exist. */
export function warnIfCutOff(scope: IConstruct, network: Network, stage: Stage, alsoCalls: string[]): void {
  const { vpc } = network;
  const isolated = vpc?.isolatedSubnets.some((subnet) => network.subnetIds.includes(subnet.subnetId));
  if (!vpc?.node.defaultChild || !isolated) {
    return;
  }
  const services = endpointsOf(network, resourcesIn(stage)).map((endpoint) =>
    JSON.stringify(resolve(endpoint, textOf(endpoint, 'ServiceName') ?? '').value),
  );
  const needed = ['s3', 'eks', 'cloudformation', ...alsoCalls];
  const missing = needed.filter((service) => !services.some((name) => name.includes(`.${service}"`)));
  if (missing.length > 0) {
    Annotations.of(scope).addWarningV2(
      'eks-gate:noEndpoint',
      `The gate's function runs in isolated subnets, and the VPC has no endpoint for ${missing.join(' or ')}. ` +
        'It reads the cluster from EKS, replies through S3, asks CloudFormation whether the stack is rolling back, ' +
        'assumes roles through STS and continues long waits through Lambda. Add them, or pass other `vpcSubnets`.',
    );
  }
}

function endpointsOf({ vpc }: Network, resources: CfnResource[]): CfnResource[] {
  return ofType(resources, 'VPCEndpoint').filter((endpoint) => !vpc || textOf(endpoint, 'VpcId') === vpc.vpcId);
}

function ofType(resources: CfnResource[], type: string): CfnResource[] {
  return resources.filter((resource) => resource.cfnResourceType === `AWS::EC2::${type}`);
}
