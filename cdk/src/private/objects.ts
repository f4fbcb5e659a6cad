import { randomUUID } from 'node:crypto';
import { type CfnResource, type Reference, Token } from 'aws-cdk-lib';
import type { IConstruct } from 'constructs';
import { is } from './steps';
import { type Properties, isRecord, isSensitive, joinedParts, resolve, textOf } from './template';

export interface KubernetesObject {
  readonly apiVersion: string;
  readonly group: string;
  readonly kind: string;
  readonly name?: string;
  readonly namespace?: string;
  /** The object as data. Deploy-time values are opaque strings. */
  readonly body: Properties;
  /** The object as JSON text, with tokens. */
  readonly text: string;
  /** A Secret, or an object with a secret in it. Its text and references must go nowhere. */
  readonly confidential: boolean;
  readonly references: Reference[];
}

// While the JSON is parsed, a marker that no text holds stands for each intrinsic: as a whole value, or within a string.
const MARK = randomUUID();
const HOLE = new RegExp(`"${MARK}=(\\d+);"|${MARK}#(\\d+);`, 'g');

const parsed = new WeakMap<CfnResource, KubernetesObject[]>();

/** A manifest's objects; other resources have none. Ask only at synth, since the answer is kept. */
export function objectsOf(step: CfnResource): KubernetesObject[] {
  const objects =
    parsed.get(step) ?? (is(step, 'manifest') ? parseObjects(step, textOf(step, 'Manifest') ?? '[]') : []);
  parsed.set(step, objects);
  return objects;
}

/** Splits the result of `Stack.toJsonString` on a list of objects. */
export function parseObjects(scope: IConstruct, json: string): KubernetesObject[] {
  const resolved = resolve(scope, json);
  const known = new Map(resolved.references);
  const { text, holes } = punchHoles(joinedParts(resolved.value));

  return flatten(JSON.parse(text)).map((body) => {
    const references: Reference[] = [];
    const intrinsics: unknown[] = [];
    const fill = (literal: string): string =>
      literal.replace(HOLE, (_, whole?: string, within?: string) => {
        const intrinsic = holes[Number(whole ?? within)];
        intrinsics.push(intrinsic);
        return Token.asString(restoreReferences(intrinsic, known, references));
      });
    const field = (value: unknown): string | undefined => (typeof value === 'string' ? fill(value) : undefined);

    const filled = fill(JSON.stringify(body));
    const apiVersion = field(body.apiVersion) ?? '';
    const kind = field(body.kind) ?? '';
    const metadata = isRecord(body.metadata) ? body.metadata : {};
    return {
      apiVersion,
      group: groupOf(apiVersion),
      kind,
      name: field(metadata.name),
      namespace: field(metadata.namespace),
      body,
      text: filled,
      references,
      confidential:
        (apiVersion === 'v1' && kind === 'Secret') ||
        JSON.stringify([body, intrinsics]).includes('{{resolve:') ||
        references.some(isSensitive),
    };
  });
}

export function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(apiVersion.indexOf('/'), 0));
}

function punchHoles(parts: unknown[]): { text: string; holes: unknown[] } {
  const holes: unknown[] = [];
  let text = '';
  let inString = false;
  for (const part of parts) {
    if (typeof part === 'string') {
      text += part;
      const quotes = part.replace(/\\./g, '').split('"').length - 1;
      inString = inString !== (quotes % 2 === 1);
    } else {
      const index = String(holes.push(part) - 1);
      text += inString ? `${MARK}#${index};` : `"${MARK}=${index};"`;
    }
  }
  return { text, holes };
}

/** Puts the tokens back into an intrinsic, so that CDK can still wire them between stacks. */
function restoreReferences(value: unknown, known: Map<string, Reference>, used: Reference[]): unknown {
  if (Array.isArray(value)) {
    return value.map((item) => restoreReferences(item, known, used));
  }
  if (!isRecord(value)) {
    return value;
  }
  const reference = known.get(JSON.stringify(value));
  if (reference) {
    used.push(reference);
    return reference;
  }
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, restoreReferences(item, known, used)]));
}

function flatten(value: unknown): Properties[] {
  if (Array.isArray(value)) {
    return value.flatMap(flatten);
  }
  if (!isRecord(value)) {
    return [];
  }
  const isList = typeof value.kind === 'string' && value.kind.endsWith('List') && Array.isArray(value.items);
  return isList ? flatten(value.items) : [value];
}
