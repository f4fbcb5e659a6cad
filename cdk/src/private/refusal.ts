import type { IConstruct } from 'constructs';

/** A gate's function could not work as it was set up. */
export class Refusal extends Error {
  public constructor(
    scope: IConstruct,
    public readonly problem: string,
  ) {
    super(`${scope.node.path}: ${problem}`);
  }
}
