// Synthesizes the examples once, into build/templates. The tests here read them, and integration/ executes them.

import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type App, Duration, type Stack } from 'aws-cdk-lib';
import { blueprintsStack } from '../examples/blueprints';
import { ExternalDnsStack } from '../examples/external-dns';
import { ExternalSecretsStack } from '../examples/external-secrets';
import { twoStacks } from '../examples/two-stacks';
import { APPS, appStack, fargateStack } from './apps';
import { RACES, raceStack } from './races';
import { SHAPES } from './shapes';
import { MODULES, TEMPLATES, newApp } from './support';

const variants = new Map<string, (app: App) => Stack | Promise<Stack>>();
for (const module of MODULES) {
  for (const ordering of ['guard', 'edges', 'gate', 'none'] as const) {
    const add = (suffix: string, props = {}) =>
      variants.set(
        `external-secrets.${module}.${ordering}${suffix}`,
        (app) => new ExternalSecretsStack(app, 'App', { module, ordering, ...props }),
      );
    add('');
    if (ordering !== 'none') {
      add('.upgrade', { chartVersion: '0.20.1' });
    }
    if (ordering === 'gate') {
      add('.impatient', { chartVersion: '0.20.2', timeout: Duration.seconds(10) });
    }
  }
  for (const ordering of ['guard', 'edges', 'none'] as const) {
    variants.set(`external-dns.${module}.${ordering}`, (app) => new ExternalDnsStack(app, 'App', { module, ordering }));
  }
  variants.set(`two-stacks.${module}.platform`, (app) => twoStacks(app, module)[0]);
  variants.set(`two-stacks.${module}.shop`, (app) => twoStacks(app, module)[1]);
}
for (const ordering of ['guard', 'none'] as const) {
  variants.set(`blueprints.aws-eks.${ordering}`, (app) => blueprintsStack(app, 'App', ordering));
}
for (const [name, [, ...others]] of Object.entries(APPS)) {
  for (const variant of ['guard', ...others]) {
    variants.set(`${name}.${variant}`, (app) => appStack(app, name, variant));
  }
}
variants.set('fargate.guard', fargateStack);
for (const name of Object.keys(RACES)) {
  variants.set(`race-${name}.guard`, (app) => raceStack(app, name));
}
for (const shape of ['no-map', 'unlisted-nodes']) {
  variants.set(`${shape}.App`, (app) => SHAPES[shape](app)[0]);
}
for (const shape of ['config-map', 'v2']) {
  variants.set(`${shape}.without-own-gate`, (app) => {
    const [stack] = SHAPES[shape](app);
    stack.node.tryRemoveChild('OwnGate');
    return stack;
  });
}

async function main() {
  rmSync(TEMPLATES, { recursive: true, force: true });
  mkdirSync(TEMPLATES, { recursive: true });
  for (const [name, create] of variants) {
    const app = newApp({ '@aws-cdk/core:validateAgainstDefaultRules': true });
    const stack = await create(app);
    const template = app.synth().getStackArtifact(stack.artifactId).template;
    writeFileSync(join(TEMPLATES, `${name}.json`), JSON.stringify(template, undefined, 1));
  }
}

void main();
