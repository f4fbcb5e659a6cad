// Loaded with --require, it swaps the oldest aws-cdk-lib of the peer range for the newest that the library was tried on.

import Module from 'node:module';
import { join } from 'node:path';

const loader = Module as any;
const resolve = loader._resolveFilename;
const paths = [join(__dirname, '..', '..', 'test', 'newest')];
loader._resolveFilename = (request: string, parent: unknown, isMain: boolean, options: unknown) =>
  resolve.call(loader, request, parent, isMain, /^aws-cdk-lib(\/|$)/.test(request) ? { paths } : options);
