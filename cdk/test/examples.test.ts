import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { it } from 'node:test';
import { MODULES, Synthesized, TEMPLATES, cli } from './support';

const files = readdirSync(TEMPLATES)
  .filter((name) => name.endsWith('.json'))
  .map((name) => join(TEMPLATES, name));
const gated = files.filter((file) => !/\.(none|platform)\./.test(file));

it('each example has gates and no cycle, with both modules', () => {
  for (const example of ['external-dns', 'external-secrets']) {
    assert(MODULES.every((module) => gated.some((file) => file.endsWith(`${example}.${module}.guard.json`))));
  }
  for (const file of gated) {
    assert(new Synthesized(JSON.parse(readFileSync(file, 'utf8'))).gates.length > 0, file);
  }
});

it("the handler accepts the examples' gates", () => {
  cli(['validate', ...gated]);
});

it('the examples pass cfn-lint', () => {
  // W3005, a dependency that a reference already implies, is how CDK writes every template.
  const options = ['--ignore-checks', 'W3005', '--template'];
  const lint = spawnSync('cfn-lint', [...options, ...gated.filter((file) => /(guard|edges|gate)\.json$/.test(file))], {
    encoding: 'utf8',
  });
  assert.ifError(lint.error);
  assert.equal(lint.status, 0, lint.stdout + lint.stderr);
});
