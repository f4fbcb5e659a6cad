import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Aws, Duration, Stack, type Stage, Validations, aws_iam, aws_lambda, aws_logs } from 'aws-cdk-lib';
import { Construct } from 'constructs';
import { type FunctionOptions, GateAccess } from '../options';
import { accessModeFor, installAccess } from './access';
import type { Cluster } from './cluster';
import { type GateResource, homeIn } from './gate-resource';
import { type Graph, resourcesIn } from './graph';
import { PERMISSIONS } from './needs.generated';
import { type Network, networkFor, pathsOf, warnIfCutOff } from './network';
import { is } from './steps';
import { digest } from './template';

const SHARED_OPTIONS = Object.keys({
  runtime: true,
  architecture: true,
  code: true,
  role: true,
  access: true,
  kubernetesGroup: true,
  placeInVpc: true,
  vpc: true,
  vpcSubnets: true,
  securityGroups: true,
  logGroup: true,
  logLevel: true,
} satisfies Record<keyof FunctionOptions, true>) as (keyof FunctionOptions)[];

type Permission = (typeof PERMISSIONS)[number];

/** The function behind all gates of one cluster and stack, with its permissions. */
export class Provider extends Construct {
  /** Says which role this lets into which cluster. A role can be let in only once. */
  public readonly mapping?: string;

  private readonly cluster: Cluster;
  private readonly options: FunctionOptions;
  private readonly network?: Network;
  /** Unique among the stacks that share a cluster or a role. */
  private readonly uniqueName: string;
  private readonly resource: aws_lambda.CfnFunction;

  public constructor(
    private readonly gates: [GateResource, ...GateResource[]],
    graph: Graph,
  ) {
    const [{ cluster, stack, owner }] = gates;
    super(homeIn(stack), cluster.key);
    this.cluster = cluster;
    this.options = mergeOptions(gates);
    this.network = networkFor(owner, cluster, this.options);
    this.uniqueName = uniqueNameOf(stack, cluster);

    const mode = accessModeFor(gates, cluster, this.options);
    const role = this.options.role ?? this.createRole(mode);
    if (mode === GateAccess.ACCESS_ENTRY || mode === GateAccess.AWS_AUTH) {
      this.mapping = `${cluster.key} ${role.roleArn}`;
    }
    const handler = this.createFunction(role);
    this.resource = handler.node.defaultChild as aws_lambda.CfnFunction;
    // This is the ServiceToken, which CloudFormation never lets change. The id is final.
    this.resource.overrideLogicalId(`EksGateFunction${cluster.key}`);

    const group = this.options.kubernetesGroup ?? this.uniqueName;
    installAccess(this, { gates, cluster, mode, role, name: this.uniqueName, group, graph });
    for (const gate of gates) {
      gate.addPropertyOverride('ServiceToken', handler.functionArn);
      gate.node.addDependency(this);
    }
  }

  /** Adds the dependencies that are worth having wherever they make no cycle. */
  public order(stage: Stage, graph: Graph): void {
    if (this.network) {
      warnIfCutOff(this, this.network, stage);
      for (const path of pathsOf(this.network, stage)) {
        if (!path.cfnOptions.condition && !graph.waitsFor(this.resource, path)) {
          graph.tryOrder(this.resource, path);
        }
      }
    }
    // A policy engine that is still starting would refuse the gate's own RBAC, so that goes in before the chart.
    const rbac = resourcesIn(this).filter((resource) => is(resource, 'manifest'));
    for (const chart of resourcesIn(Stack.of(this)).filter((resource) => is(resource, 'chart'))) {
      if (chart.stack === this.resource.stack && this.gates.some((gate) => graph.waitsFor(gate, chart))) {
        for (const manifest of rbac) {
          graph.tryOrder(chart, manifest);
        }
      }
    }
  }

  private createRole(mode: GateAccess): aws_iam.IRole {
    // aws-auth is a single object in the cluster's stack, and can name only roles of that stack.
    const remote = mode === GateAccess.AWS_AUTH && this.cluster.stack !== Stack.of(this);
    return new aws_iam.Role(remote ? homeIn(this.cluster.stack) : this, remote ? this.uniqueName : 'Role', {
      assumedBy: new aws_iam.ServicePrincipal('lambda.amazonaws.com'),
    });
  }

  private createFunction(role: aws_iam.IRole): aws_lambda.Function {
    const { runtime = aws_lambda.Runtime.PROVIDED_AL2, architecture = aws_lambda.Architecture.X86_64 } = this.options;
    if (!/^provided\.al2/.test(runtime.name)) {
      throw new Error(`${this.gates[0].owner.node.path}: \`runtime\` must be PROVIDED_AL2 or PROVIDED_AL2023.`);
    }
    const logGroup =
      this.options.logGroup ?? new aws_logs.LogGroup(this, 'Logs', { retention: aws_logs.RetentionDays.ONE_MONTH });
    const handler = new aws_lambda.Function(this, 'Function', {
      description: 'Waits until the next step of an EKS deployment would succeed',
      code: this.options.code ?? packagedCode(architecture),
      handler: 'bootstrap',
      runtime,
      architecture,
      memorySize: 256,
      timeout: Duration.minutes(15),
      role,
      logGroup,
      loggingFormat: aws_lambda.LoggingFormat.JSON,
      applicationLogLevelV2: this.options.logLevel,
    });
    const resource = handler.node.defaultChild as aws_lambda.CfnFunction;
    if (this.network) {
      resource.vpcConfig = { subnetIds: this.network.subnetIds, securityGroupIds: this.network.securityGroupIds };
    }
    if (runtime.name === aws_lambda.Runtime.PROVIDED_AL2.name) {
      const reason = 'provided.al2 is deprecated, and `runtime` offers its successor.';
      Validations.of(resource).acknowledge({ id: 'CloudFormation-Validate::W2531', reason });
      resource.addMetadata('cfn-lint', { config: { ignore_checks: ['W2531'] } });
    }

    const arns = (permission: Permission): string[] => this.arnsOf(permission, handler, logGroup);
    const statements = (onFunction: boolean): aws_iam.PolicyStatement[] =>
      PERMISSIONS.filter((it) => (it.on === 'function') === onFunction)
        .map((it) => new aws_iam.PolicyStatement({ actions: [...it.actions], resources: [...new Set(arns(it))] }))
        .filter((statement) => statement.hasResource);
    const permissions = this.attach(role, 'Permissions', statements(false));
    resource.node.addDependency(permissions);
    this.acknowledgeWildcards(permissions);
    // Apart from the rest, because it names the function, which needs the rest in order to be created.
    this.attach(role, 'Continue', statements(true));
    return handler;
  }

  private arnsOf(permission: Permission, handler: aws_lambda.Function, logGroup: aws_logs.ILogGroup): string[] {
    const options = this.gates.map((gate) => gate.options);
    switch (permission.on) {
      case 'eks': {
        const resource = permission.path.replace('{cluster}', () => this.cluster.name);
        const direct = options.filter(({ assumeRole }) => !assumeRole);
        return direct.map(({ region }) => Stack.of(this).formatArn({ service: 'eks', region, resource }));
      }
      case 'stacks':
        return [Aws.STACK_ID];
      case 'function':
        return [handler.functionArn];
      case 'roles':
        return options.flatMap(({ assumeRole }) => assumeRole?.roleRef.roleArn ?? []);
      case 'logs':
        return [logGroup.logGroupArn];
      case 'network':
        return this.network ? ['*'] : [];
    }
  }

  /** A policy in this stack, so that a role of another stack gains no reference to this one. */
  private attach(role: aws_iam.IRole, id: string, statements: aws_iam.PolicyStatement[]): aws_iam.Policy {
    const policy = new aws_iam.Policy(this, id, { policyName: `${this.uniqueName}-${id.toLowerCase()}`, statements });
    role.attachInlinePolicy(policy);
    return policy;
  }

  private acknowledgeWildcards(policy: aws_iam.Policy): void {
    Validations.of(policy).acknowledge({
      id: 'AwsSolutions-IAM5',
      reason:
        "EKS chooses the ids of this one cluster's Pod Identity associations, and Lambda requires its network " +
        'interface actions on all resources.',
    });
  }
}

function packagedCode(architecture: aws_lambda.Architecture): aws_lambda.Code {
  const zip = join(__dirname, '..', '..', 'assets', `eks-gate-${architecture.name}.zip`);
  if (!existsSync(zip)) {
    throw new Error(`This build of cdk-eks-gate has no function for ${architecture.name}. Pass your own as \`code\`.`);
  }
  return aws_lambda.Code.fromAsset(zip);
}

function uniqueNameOf(stack: Stack, cluster: Cluster): string {
  let root = stack;
  while (root.nestedStackParent) {
    root = root.nestedStackParent;
  }
  const nesting = stack.node.path.slice(root.node.path.length);
  const readable = root.stackName.toLowerCase().slice(0, 32);
  return `eks-gate-${readable}-${digest([root.stackName, nesting, cluster.key], 8)}`;
}

function mergeOptions(gates: GateResource[]): FunctionOptions {
  const entries = SHARED_OPTIONS.flatMap((name) => {
    const [first, ...others] = gates.filter((gate) => gate.options[name] !== undefined);
    const rival = others.find((gate) => !isSame(gate.options[name], first?.options[name]));
    if (first && rival) {
      throw new Error(
        `${first.owner.node.path} and ${rival.owner.node.path} share a function but differ in \`${name}\`. ` +
          'Pass it to one of them.',
      );
    }
    return first ? [[name, first.options[name]] as const] : [];
  });
  return Object.fromEntries(entries);
}

/** Constructs are compared by identity, and plain data by value. */
function isSame(a: unknown, b: unknown): boolean {
  if (a === b || typeof a !== 'object' || typeof b !== 'object' || !a || !b || Construct.isConstruct(a)) {
    return a === b;
  }
  const others = new Map<string, unknown>(Object.entries(b));
  return Object.keys(a).length === others.size && Object.entries(a).every(([key, v]) => isSame(v, others.get(key)));
}
