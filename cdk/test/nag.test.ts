import assert from 'node:assert/strict';
import { it } from 'node:test';
import { AwsSolutionsChecks } from 'cdk-nag';
import { ExternalDnsStack } from '../examples/external-dns';
import { ExternalSecretsStack } from '../examples/external-secrets';
import { MODULES, newApp } from './support';

for (const module of MODULES) {
  it(`AwsSolutions finds nothing in what the gates add (${module})`, () => {
    const app = newApp();
    new ExternalSecretsStack(app, 'Secrets', { module, ordering: 'edges' });
    new ExternalDnsStack(app, 'Dns', { module, ordering: 'edges' });
    app.synth();
    const { violations } = new AwsSolutionsChecks(app).validateScope(app);
    const paths = violations.flatMap((it) =>
      it.violatingResources.map((resource) => `${it.ruleName} ${resource.constructPath}`),
    );
    // CDK's own cluster has findings, which shows that the pack ran.
    assert(paths.some((path) => path.includes('/Cluster/')));
    assert.deepEqual(
      paths.filter((path) => path.includes('EksGate')),
      [],
    );
  });
}
