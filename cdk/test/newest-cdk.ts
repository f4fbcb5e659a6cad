// Loaded with --require, it swaps the oldest aws-cdk-lib of the peer range for the newest that the library was tried on.

import Module from 'node:module';

const loader = Module as any;
const resolve = loader._resolveFilename;
loader._resolveFilename = (request: string, ...rest: unknown[]) =>
  resolve(request.replace(/^aws-cdk-lib(?=\/|$)/, 'aws-cdk-lib-latest'), ...rest);
