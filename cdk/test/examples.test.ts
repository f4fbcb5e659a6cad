import assert from 'node:assert/strict';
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
