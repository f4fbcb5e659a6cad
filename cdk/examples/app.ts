// cdk synth --app 'node build/examples/app.js' [--context module=aws-eks]

import { App } from 'aws-cdk-lib';
import { ExternalDnsStack } from './external-dns';
import { ExternalSecretsStack } from './external-secrets';

const app = new App();
const eksModule = app.node.tryGetContext('module') === 'aws-eks' ? 'aws-eks' : 'aws-eks-v2';
new ExternalSecretsStack(app, 'ExternalSecrets', { module: eksModule, ordering: 'guard' });
new ExternalDnsStack(app, 'ExternalDns', { module: eksModule, ordering: 'guard' });
app.synth();
