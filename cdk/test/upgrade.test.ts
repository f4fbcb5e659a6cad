// test/released holds the templates that commit e882bad made of the examples. Stacks were deployed from such templates.

import assert from 'node:assert/strict';
import { readFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, it } from 'node:test';
import { PACKAGE, Synthesized, TEMPLATES } from './support';

const RELEASED = join(PACKAGE, 'test', 'released');
const read = (folder: string, file: string) => new Synthesized(JSON.parse(readFileSync(join(folder, file), 'utf8')));

/** The properties whose change makes CloudFormation replace a resource, or refuse the update. */
const IDENTITY: Record<string, string[]> = {
  'AWS::Lambda::Function': ['FunctionName', 'Role'],
  'AWS::IAM::Role': ['RoleName', 'Path'],
  'AWS::EKS::AccessEntry': ['ClusterName', 'PrincipalArn', 'KubernetesGroups'],
  'Custom::EksGate': ['ServiceToken'],
};

describe('the step from a released template', () => {
  for (const file of readdirSync(RELEASED)) {
    it(`replaces nothing, and drops no export and no aws-auth (${file})`, () => {
      const [old, now] = [read(RELEASED, file), read(TEMPLATES, file)];
      const ours = Object.keys(old.resources).filter((id) => /^EksGate|^OperatorReady|AwsAuth/.test(id));
      const mayGo = (id: string) => old.gates.includes(id) && !/\.(edges|gate)\./.test(file);
      for (const id of ours.filter((it) => it in now.resources || !mayGo(it))) {
        assert.equal(now.resources[id]?.Type, old.resources[id].Type, id);
        for (const name of IDENTITY[old.resources[id].Type] ?? []) {
          assert.deepEqual(now.props(id)[name], old.props(id)[name], `${name} of ${id}`);
        }
      }
      // Any change to the map makes kubectl write it whole again.
      for (const id of ours.filter((it) => it.includes('AwsAuth'))) {
        assert.deepEqual(now.props(id).Manifest, old.props(id).Manifest);
        assert.equal(now.resources[id].DeletionPolicy, 'Retain');
      }
      for (const [id, output] of Object.entries(old.template.Outputs ?? {})) {
        assert.deepEqual(now.template.Outputs[id], output);
      }
      assert(ours.length + old.exports.length > 0);
    });
  }
});
