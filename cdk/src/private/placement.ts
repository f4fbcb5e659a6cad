// Where the library's constructs go. Their paths become logical ids, which must not change.

import { Stack } from 'aws-cdk-lib';
import { Construct, type IConstruct } from 'constructs';

export function childOf(scope: Construct, id: string): Construct {
  const child = scope.node.tryFindChild(id);
  return child instanceof Construct ? child : new Construct(scope, id);
}

/** The scope of everything that this library adds to a stack. Nothing of the user's depends on it as a whole. */
export function homeIn(stack: Stack): Construct {
  return childOf(stack, '@EksGate');
}

export function isOurs(construct: IConstruct): boolean {
  return construct.node.scopes.some(({ node }) => node.id === '@EksGate');
}

export interface Place {
  readonly scope: Construct;
  readonly id: string;
}

/**
 * Where the gate for a construct goes: in its stack, or in `stack` if that is another.
 *
 * Not beneath that construct: all its dependants would then wait, even a node group or an account that its Pods need.
 */
export function placeFor(subject: IConstruct, role: string, stack = Stack.of(subject)): Place {
  const { scopes } = subject.node;
  const path = scopes.slice(stack === Stack.of(subject) ? stack.node.scopes.length : 1).map(({ node }) => node.id);
  return { scope: homeIn(stack), id: `${path.join(':').replace(/(:(Resource|Default))+$/, '')}:${role}` };
}

/** The stack that is deployed when this construct is: its own, or the one that it is nested in. */
export function rootStackOf(construct: IConstruct): Stack {
  const stack = Stack.of(construct);
  return stack.nestedStackParent ? rootStackOf(stack.nestedStackParent) : stack;
}
