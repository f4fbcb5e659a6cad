// The only place that reads what CDK does not make public. test/internals.test.ts pins it.

import { createHash } from 'node:crypto';
import {
  type CfnParameter,
  type CfnResource,
  DefaultTokenResolver,
  type IPostProcessor,
  type IResolvable,
  type IResolveContext,
  Reference,
  type Stage,
  Tokenization,
} from 'aws-cdk-lib';
import type { IConstruct } from 'constructs';

export type Properties = Record<string, unknown>;

/** A resource's properties with their tokens intact, and with top-level overrides applied. */
export function propertiesOf(resource: CfnResource): Properties {
  const { cfnProperties, rawOverrides } = resource as unknown as {
    cfnProperties: Properties;
    rawOverrides?: { Properties?: Properties };
  };
  return { ...cfnProperties, ...rawOverrides?.Properties };
}

export function isSynthesized(stage: Stage): boolean {
  return (stage as unknown as { assembly?: unknown }).assembly !== undefined;
}

/** A property that holds text, by its CloudFormation name. Generated L1s keep theirs in camel case. */
export function textOf(resource: CfnResource, name: string): string | undefined {
  const properties = propertiesOf(resource);
  const value = properties[name] ?? properties[name.charAt(0).toLowerCase() + name.slice(1)];
  return typeof value === 'string' ? value : undefined;
}

export interface Resolved {
  readonly value: unknown;
  /** The references that went into `value`, by the JSON that each became. */
  readonly references: [string, Reference][];
}

class ReferenceRecorder extends DefaultTokenResolver {
  public readonly references: [string, Reference][] = [];

  public constructor() {
    super({ join: concatenate });
  }

  public override resolveToken(token: IResolvable, context: IResolveContext, processor: IPostProcessor): unknown {
    const value: unknown = super.resolveToken(token, context, processor);
    if (Reference.isReference(token)) {
      this.references.push([JSON.stringify(value), token]);
    }
    return value;
  }
}

function concatenate(left: unknown, right: unknown): unknown {
  const parts = [left, right].filter((part) => part !== undefined).flatMap(joinedParts);
  if (parts.every((part) => typeof part === 'string' || typeof part === 'number')) {
    return parts.join('');
  }
  return parts.length === 1 ? parts[0] : { 'Fn::Join': ['', parts] };
}

/** The pieces of a resolved string: literal text and intrinsics. */
export function joinedParts(value: unknown): unknown[] {
  const join = isRecord(value) ? value['Fn::Join'] : undefined;
  return Array.isArray(join) && join[0] === '' && Array.isArray(join[1]) ? join[1].flatMap(joinedParts) : [value];
}

/** Resolves tokens ahead of synthesis. The result is for reading: references between stacks are not wired yet. */
export function resolve(scope: IConstruct, input: unknown): Resolved {
  const resolver = new ReferenceRecorder();
  const value: unknown = Tokenization.resolve(input, { scope, resolver, preparing: true });
  return { value, references: resolver.references };
}

/** What is known at synth of a property that holds text. */
export function literalTextOf(resource: CfnResource, name: string): string {
  const parts = joinedParts(resolve(resource, textOf(resource, name)).value);
  return parts.map((part) => (typeof part === 'string' ? part : '?')).join('');
}

/** Whether a reference's value may be a secret. */
export function isSensitive(reference: Reference): boolean {
  const { noEcho } = reference.target as Partial<CfnParameter>;
  return noEcho === true || /secret|password|token/i.test(reference.displayName);
}

export function isRecord(value: unknown): value is Properties {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function digest(value: unknown, length: number): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, length);
}
