// Stacks were deployed from the templates in test/released. Folder 1 is from commit e882bad, and 2 from 1cf8ae5.

import assert from 'node:assert/strict';
import { readFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, it } from 'node:test';
import { SHAPES } from './shapes';
import { PACKAGE, Synthesized, TEMPLATES, newApp, synth } from './support';

const read = (...path: string[]) => new Synthesized(JSON.parse(readFileSync(join(...path), 'utf8')));

/** The properties whose change makes CloudFormation replace a resource, or refuse the update. */
const IDENTITY: Record<string, string[]> = {
  'AWS::Lambda::Function': ['FunctionName'],
  'AWS::IAM::Role': ['RoleName', 'Path'],
  'AWS::EKS::AccessEntry': ['ClusterName', 'PrincipalArn', 'KubernetesGroups'],
  'Custom::EksGate': ['ServiceToken'],
  'Custom::AWSCDK-EKS-KubernetesResource': ['ServiceToken'],
};

const synthesized = new Map<string, Synthesized>();

function today(file: string): Synthesized {
  const [shape] = file.split('.');
  if (shape in SHAPES && !synthesized.has(file)) {
    SHAPES[shape](newApp()).forEach((stack) => synthesized.set(`${shape}.${stack.node.id}.json`, synth(stack)));
  }
  return synthesized.get(file) ?? read(TEMPLATES, file);
}

/** The logical ids of the roles in an aws-auth manifest. */
const rolesIn = (manifest: unknown) => JSON.stringify(manifest).match(/(?<="Fn::GetAtt":\[")\w+/g) ?? [];

for (const version of ['1', '2']) {
  describe(`the step from a template of format version ${version}`, () => {
    const folder = join(PACKAGE, 'test', 'released', version);
    for (const file of readdirSync(folder)) {
      it(`replaces nothing, and drops no export and no node of aws-auth (${file})`, () => {
        const [old, now] = [read(folder, file), today(file)];
        const isAccess = (id: string) => /^(EksGate|OwnGate|OperatorReady).*(Rbac|DryRunOnly|AccessEntry)/.test(id);
        const isOfGuard = (id: string) =>
          old.gates.includes(id) && id.startsWith('EksGate') && !file.includes('.edges');
        for (const [id, { Type: type }] of Object.entries(old.resources)) {
          if (id in now.resources || !(isAccess(id) || isOfGuard(id))) {
            assert.equal(now.resources[id]?.Type, type, id);
            for (const name of IDENTITY[type] ?? []) {
              assert.deepEqual(now.props(id)[name], old.props(id)[name], `${name} of ${id}`);
            }
          }
        }
        for (const id of Object.keys(old.resources).filter((it) => it.includes('AwsAuthmanifest'))) {
          const own = rolesIn(old.props(id).Manifest).filter((role) => !role.startsWith('EksGate'));
          assert.deepEqual(rolesIn(now.props(id).Manifest), own);
        }
        for (const [id, output] of Object.entries(old.template.Outputs ?? {})) {
          assert.deepEqual(now.template.Outputs[id], output);
        }
        assert(old.gates.length + old.exports.length > 0);
      });
    }
  });
}
