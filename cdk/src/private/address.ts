// Decides whether two mentions of a cluster mean the same one.

import { CfnOutput, CfnResource, Stack, Token } from 'aws-cdk-lib';
import type { IConstruct } from 'constructs';
import { type Properties, isRecord, propertiesOf, resolve, textOf } from './template';

/** A cluster's name, as plainly as synthesis can tell it, and a stack in its account and Region. */
export interface Address {
  readonly name: string;
  readonly stack: Stack;
}

/** The properties of a cluster's resource, whichever module made it. Other constructs have none. */
export function clusterConfigOf(construct: IConstruct): Properties | undefined {
  const types = ['AWS::EKS::Cluster', 'Custom::AWSCDK-EKS-Cluster'];
  if (!CfnResource.isCfnResource(construct) || !types.includes(construct.cfnResourceType)) {
    return undefined;
  }
  const properties = propertiesOf(construct);
  return isRecord(properties.Config) ? properties.Config : properties;
}

/** Follows a name to its source: a literal, the cluster's resource, or an export of this app. */
export function addressOf(scope: IConstruct, name: string): Address {
  const stack = Stack.of(scope);
  if (!Token.isUnresolved(name)) {
    return { name, stack };
  }
  const { value, references } = resolve(scope, name);
  const text = typeof value === 'string' ? value : JSON.stringify(value);
  const source = references.find(([json]) => json === text)?.[1].target;
  const config = source && clusterConfigOf(source);
  if (source && config) {
    // A cluster that CloudFormation names has a token here, which resolves to nothing.
    const given = config.name;
    return typeof given === 'string' && resolve(source, given).value !== undefined
      ? addressOf(source, given)
      : { name: source.node.path, stack: Stack.of(source) };
  }
  const output = isRecord(value) ? exportNamed(stack, value['Fn::ImportValue']) : undefined;
  if (typeof output?.value === 'string') {
    return addressOf(output, output.value);
  }
  // Two stacks may each have a parameter of one name.
  return { name: [text, ...references.map(([, { target }]) => target.node.path)].join(' '), stack };
}

/** The cluster that a resource names, if it names one. */
export function addressIn(resource: CfnResource): Address | undefined {
  const { Config: config } = propertiesOf(resource);
  const name = textOf(resource, 'ClusterName') ?? (isRecord(config) ? config.clusterName : undefined);
  return typeof name === 'string' ? addressOf(resource, name) : undefined;
}

export function isSameCluster(a: Address | undefined, b: Address): boolean {
  return a?.name === b.name && mayShareEnvironment(a.stack, b.stack);
}

export function mayShareEnvironment(a: Stack, b: Stack): boolean {
  return !differs(a.account, b.account) && !differs(a.region, b.region);
}

/** Whether two values are known at synth to be different. */
export function differs(a: string, b: string): boolean {
  return a !== b && !Token.isUnresolved(a) && !Token.isUnresolved(b);
}

function exportNamed(importer: Stack, name: unknown): CfnOutput | undefined {
  if (typeof name !== 'string') {
    return undefined;
  }
  return importer.node.root.node
    .findAll()
    .filter((construct) => construct instanceof CfnOutput)
    .find(({ exportName, stack }) => exportName === name && stack !== importer && mayShareEnvironment(stack, importer));
}
