// The manual's TypeScript, compiled against the library.

import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';

const CDK = join(__dirname, '..', '..');

/** What the examples take as given. */
const GIVEN = `
import * as blueprints from '@aws-quickstart/eks-blueprints';
import { App, CfnOutput, Stack, aws_eks as eks, aws_iam, aws_route53 as route53 } from 'aws-cdk-lib';
import { Check, EksGate } from 'cdk-eks-gate';
declare const app: App, cluster: eks.Cluster, assumeRole: aws_iam.IRole, zone: route53.IHostedZone;
declare const eso: eks.HelmChart, pinot: eks.HelmChart, externalDns: eks.HelmChart, shopChart: eks.HelmChart;
declare const store: eks.KubernetesManifest, webManifest: eks.KubernetesManifest, dnsAccount: eks.ServiceAccount;
declare const clusterSecretStore: Record<string, unknown>, issuer: Record<string, unknown>;
`;

test('every example in the manual compiles', () => {
  const pages = ['README.md', 'docs/cdk.md', 'cdk/README.md'].map((it) => readFileSync(join(CDK, '..', it), 'utf8'));
  const blocks = [...pages.join('').matchAll(/```ts\n(.*?)```/gs)].map(([, code]) => code.replace(/^import .*/, ''));
  assert.ok(blocks.length > 5);
  const functions = blocks.map((code, index) => `async function example${String(index)}(this: Stack) {\n${code}}`);

  const folder = join(CDK, 'build', 'docs');
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder);
  writeFileSync(join(folder, 'examples.ts'), [GIVEN, ...functions].join('\n'));
  const compilerOptions = { noEmit: true, strict: true, skipLibCheck: true, module: 'node16', target: 'es2022' };
  writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify({ compilerOptions }));
  const compiler = spawnSync(join(CDK, 'node_modules', '.bin', 'tsc'), ['--project', folder], { encoding: 'utf8' });
  assert.equal(compiler.status, 0, compiler.stdout);
});
