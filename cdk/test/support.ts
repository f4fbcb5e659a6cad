import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { App, type Stack, Stack as CdkStack, aws_eks, aws_eks_v2, aws_iam, aws_lambda } from 'aws-cdk-lib';
import type { Construct } from 'constructs';

export const MODULES = ['aws-eks', 'aws-eks-v2'] as const;
export const HANDLER_ARN = 'arn:aws:iam::111122223333:role/kubectl-handler';
export const PACKAGE = join(__dirname, '..', '..');
export const TEMPLATES = join(PACKAGE, 'build', 'templates');

/** An app that copies no assets. */
export function newApp(context = {}): App {
  return new App({
    treeMetadata: false,
    stackTraces: false,
    context: { 'aws:cdk:disable-asset-staging': true, ...context },
  });
}

/** Runs the handler's own command line. */
export function cli(args: string[], input?: unknown): any {
  const program = join(process.env.CARGO_TARGET_DIR ?? join(PACKAGE, '..', 'target'), 'debug', 'eks-gate');
  const stdin = input === undefined ? {} : { input: JSON.stringify(input) };
  const output = execFileSync(program, args, { ...stdin, encoding: 'utf8', stdio: 'pipe' });
  return output.startsWith('{') || output.startsWith('[') ? JSON.parse(output) : output;
}

export function layer(scope: Construct, id: string) {
  return aws_lambda.LayerVersion.fromLayerVersionArn(scope, id, `arn:aws:lambda:us-east-1:111122223333:layer:${id}:1`);
}

export function v1Cluster(stack: Stack, props: Partial<aws_eks.ClusterProps> = {}) {
  const layers = {
    kubectlLayer: layer(stack, 'Kubectl'),
    awscliLayer: layer(stack, 'Cli'),
    onEventLayer: layer(stack, 'Proxy'),
  };
  return new aws_eks.Cluster(stack, 'Cluster', { version: aws_eks.KubernetesVersion.V1_34, ...layers, ...props });
}

export function v2Cluster(stack: Stack, props: Partial<aws_eks_v2.ClusterProps> = {}) {
  return new aws_eks_v2.Cluster(stack, 'Cluster', {
    version: aws_eks_v2.KubernetesVersion.V1_34,
    kubectlProviderOptions: { kubectlLayer: layer(stack, 'Kubectl'), awscliLayer: layer(stack, 'Cli') },
    ...props,
  });
}

export function importedCluster(scope: Construct, id = 'Cluster', clusterName = 'prod') {
  const kubectlProvider = aws_eks_v2.KubectlProvider.fromKubectlProviderAttributes(scope, `${id}Kubectl`, {
    serviceToken: 'arn:aws:lambda:us-east-1:111122223333:function:kubectl',
    role: aws_iam.Role.fromRoleArn(scope, `${id}Handler`, HANDLER_ARN, { mutable: false }),
  });
  return aws_eks_v2.Cluster.fromClusterAttributes(scope, id, { clusterName, kubectlProvider });
}

/** The quickest cluster to synthesize, with short ways to fill it. */
export function fixture(context = {}) {
  const app = newApp(context);
  const stack = new CdkStack(app, 'Stack');
  const cluster = importedCluster(stack);
  const chart = (name: string, options: Partial<aws_eks_v2.HelmChartOptions> = {}) =>
    new aws_eks_v2.HelmChart(stack, name, { cluster, chart: name, release: name, namespace: name, ...options });
  const manifest = (id: string, ...objects: any[]) =>
    new aws_eks_v2.KubernetesManifest(stack, id, { cluster, manifest: objects, prune: false });
  return { app, stack, cluster, chart, manifest };
}

export function object(apiVersion: string, kind: string, rest: any = {}) {
  return { apiVersion, kind, metadata: { name: 'sample' }, ...rest };
}

export const store = (rest = {}) => object('external-secrets.io/v1', 'SecretStore', rest);

export function deployment(serviceAccountName: string, namespace = 'default') {
  const spec = { template: { spec: { serviceAccountName } } };
  return object('apps/v1', 'Deployment', { metadata: { name: 'sample', namespace }, spec });
}

export function after<T extends Construct>(construct: T, ...needs: Construct[]): T {
  construct.node.addDependency(...needs);
  return construct;
}

export function synth(stack: Stack): Synthesized {
  const artifact = (stack.node.root as App).synth().getStackArtifact(stack.artifactId);
  return new Synthesized(artifact.template, artifact.messages);
}

/** A template, read without any of the library's code. Resources are named by a unique part of their logical id. */
export class Synthesized {
  readonly resources: Record<string, any>;
  private readonly direct: Record<string, string[]> = {};

  constructor(
    readonly template: any,
    private readonly messages: any[] = [],
  ) {
    this.resources = template.Resources ?? {};
    for (const id of Object.keys(this.resources)) {
      assert(!this.upstream(id).has(id), `${id} is on a cycle`);
    }
  }

  get warnings(): string[] {
    return this.said('warning');
  }

  get exports(): string[] {
    return Object.values<any>(this.template.Outputs ?? {}).flatMap((output) => output.Export?.Name ?? []);
  }

  said(level: string): string[] {
    const all = this.messages.filter((message) => message.level === level);
    return all.map((message) => `${message.id} ${message.entry.data}`).filter((text) => text.includes('eks-gate:'));
  }

  get gates(): string[] {
    return this.ofType('Custom::EksGate');
  }

  ofType(type: string): string[] {
    return Object.keys(this.resources).filter((id) => this.resources[id].Type === type);
  }

  id(name: string | RegExp): string {
    if (typeof name === 'string' && name in this.resources) {
      return name;
    }
    const pattern = typeof name === 'string' ? new RegExp(`^${name}([0-9A-F]{8}){1,2}$`) : name;
    const ids = Object.keys(this.resources).filter((id) => pattern.test(id));
    assert.equal(ids.length, 1, `${name} names [${ids}] among ${Object.keys(this.resources)}`);
    return ids[0];
  }

  props(name: string | RegExp): any {
    return this.resources[this.id(name)].Properties;
  }

  /** The objects of a manifest that holds no token. */
  objects(name: string | RegExp): any[] {
    return JSON.parse(this.props(name).Manifest);
  }

  needs(name: string | RegExp): string[] {
    const resource = this.resources[this.id(name)];
    const referenced = [...JSON.stringify(resource.Properties ?? {}).matchAll(/"(?:Ref":|Fn::GetAtt":\[)"(\w+)"/g)];
    return [...(resource.DependsOn ?? []), ...referenced.map((match) => match[1])].filter((id) => id in this.resources);
  }

  waitsFor(later: string | RegExp, earlier: string | RegExp): boolean {
    return this.upstream(this.id(later)).has(this.id(earlier));
  }

  private upstream(id: string): Set<string> {
    const needsOf = (it: string) => (this.direct[it] ??= this.needs(it));
    const reached = new Set(needsOf(id));
    for (const next of reached) {
      needsOf(next).forEach((need) => reached.add(need));
    }
    return reached;
  }
}
