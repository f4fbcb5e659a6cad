import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Aws, Duration, type Stack, type Stage, Validations, aws_iam, aws_lambda, aws_logs } from 'aws-cdk-lib';
import type { IConstruct } from 'constructs';
import { GateAccess } from '../options';
import { installAccess } from './access';
import { isSameCluster } from './address';
import type { Cluster, KubectlIdentity } from './cluster';
import type { GateResource } from './gate-resource';
import type { Graph } from './graph';
import { PERMISSIONS } from './needs.generated';
import { type Network, pathsOf, warnIfCutOff } from './network';
import type { Settings } from './settings';
import type { CheckSpec } from './spec';
import { stepsIn } from './steps';
import { trustGates, trustKubectlHandler } from './trust';

const FUNCTION_TIMEOUT = Duration.minutes(15);

type Permission = (typeof PERMISSIONS)[number];

/** Permissions that reach beyond the cluster's own record, and the checks without which they are left out. */
const ONLY_FOR: Partial<Record<Permission['sid'], CheckSpec['Type'][]>> = {
  FindOidcProvider: ['Irsa'],
  ReadAddons: ['Addon'],
  ReadTrust: ['Irsa', 'PodIdentity'],
};

/** The function behind all gates of one cluster and stack, with its permissions. */
export class Provider {
  private readonly network?: Network;
  private readonly kubectl?: KubectlIdentity;
  private readonly resource: aws_lambda.CfnFunction;

  public constructor(
    public readonly settings: Settings,
    private readonly gates: [GateResource, ...GateResource[]],
    graph: Graph,
  ) {
    settings.verify();
    settings.warnOfRegion();
    this.network = settings.network;
    if (settings.mode === 'KUBECTL') {
      [this.kubectl] = gates.map((gate) => settings.cluster.useKubectl(gate));
    }
    if (this.kubectl) {
      trustKubectlHandler(settings, this.kubectl.handlerRole);
    }
    trustGates(settings, gates);
    const handler = this.createFunction(settings.role);
    this.resource = handler.node.defaultChild as aws_lambda.CfnFunction;
    // This is the ServiceToken, which CloudFormation never lets change. The id is final.
    this.resource.overrideLogicalId(`EksGateFunction${settings.cluster.key}`);

    installAccess(settings, gates, graph);
    for (const gate of gates) {
      gate.addPropertyOverride('ServiceToken', handler.functionArn);
      gate.node.addDependency(settings.scope);
    }
  }

  public serves(stack: Stack, cluster: Cluster): boolean {
    return this.settings.stack === stack && this.settings.cluster.key === cluster.key;
  }

  /** Whether both let one role into one cluster, which can be done only once. */
  public collidesWith({ settings: other }: Provider): boolean {
    const own = this.settings;
    return (
      [own, other].every(({ mode }) => mode === GateAccess.ACCESS_ENTRY) &&
      own.role.roleArn === other.role.roleArn &&
      isSameCluster(own.cluster.address, other.cluster.address)
    );
  }

  /** Adds the dependencies that are worth having wherever they make no cycle. */
  public order(stage: Stage, graph: Graph): void {
    const { scope, stack } = this.settings;
    if (this.network) {
      const assumes = this.kubectl ?? this.gates.some(({ options }) => options.assumeRole);
      const outlasts = this.gates.some(({ timeoutSeconds }) => timeoutSeconds >= FUNCTION_TIMEOUT.toSeconds() - 30);
      warnIfCutOff(scope, this.network, stage, [...(assumes ? ['sts'] : []), ...(outlasts ? ['lambda'] : [])]);
      for (const path of pathsOf(this.network, stage).filter(({ cfnOptions }) => !cfnOptions.condition)) {
        graph.tryOrder(this.resource, path);
      }
    }
    // A policy engine that is still starting would refuse the gate's own RBAC, so that goes in before the chart.
    const charts = stepsIn(stack, 'chart').filter(
      (chart) => chart.stack === stack && this.gates.some((gate) => graph.waitsFor(gate, chart)),
    );
    for (const chart of charts) {
      for (const manifest of stepsIn(scope, 'manifest')) {
        graph.tryOrder(chart, manifest);
      }
    }
  }

  private createFunction(role: aws_iam.IRole): aws_lambda.Function {
    const { kubectl } = this;
    const { cluster, options, scope } = this.settings;
    const { runtime = aws_lambda.Runtime.PROVIDED_AL2, architecture = aws_lambda.Architecture.X86_64 } = options;
    if (!/^provided\.al2/.test(runtime.name)) {
      throw new Error(`${this.gates[0].owner.node.path}: \`runtime\` must be PROVIDED_AL2 or PROVIDED_AL2023.`);
    }
    const logGroup =
      options.logGroup ?? new aws_logs.LogGroup(scope, 'Logs', { retention: aws_logs.RetentionDays.ONE_MONTH });
    const handler = new aws_lambda.Function(scope, 'Function', {
      description: 'Waits until the next step of an EKS deployment would succeed',
      code: options.code ?? packagedCode(this.gates[0].owner, architecture),
      handler: 'bootstrap',
      runtime,
      architecture,
      memorySize: 512,
      timeout: FUNCTION_TIMEOUT,
      environment: {
        ...options.environment,
        ...(kubectl && { EKS_GATE_ROLE_ARN: role.roleArn }),
        ...(kubectl?.kubectlRoleArn && { EKS_GATE_KUBECTL_ROLE_ARN: kubectl.kubectlRoleArn }),
      },
      role: kubectl?.handlerRole ?? role,
      logGroup,
      loggingFormat: aws_lambda.LoggingFormat.JSON,
      applicationLogLevelV2: options.logLevel,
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

    const statements = (...targets: Permission['on'][]): aws_iam.PolicyStatement[] =>
      PERMISSIONS.filter((permission) => targets.includes(permission.on) && this.needs(permission))
        .map((permission) => {
          const resources = [...new Set(this.arnsOf(permission, handler, logGroup))];
          return new aws_iam.PolicyStatement({ actions: [...permission.actions], resources });
        })
        .filter((statement) => statement.hasResource);
    // Kubectl's handler writes logs already, and may join a VPC if it runs in one.
    const toRun = kubectl ? [] : (['logs', 'network'] as const);
    const policies = [this.attach(role, 'Permissions', statements('eks', 'iam', 'stacks', 'roles', ...toRun))];
    if (kubectl && this.network && !cluster.kubectlPlacement) {
      policies.push(this.attach(kubectl.handlerRole, 'Network', statements('network')));
    }
    for (const policy of policies) {
      resource.node.addDependency(policy);
      this.acknowledgeWildcards(policy);
    }
    // Apart from the rest, because it names the function, which needs the rest in order to be created.
    this.attach(role, 'Continue', statements('function'));
    return handler;
  }

  private needs({ sid }: Permission): boolean {
    const types = ONLY_FOR[sid];
    const checks = this.gates.flatMap((gate) => [...gate.checks, ...gate.deleteChecks]);
    return !types || checks.some(({ spec }) => types.includes(spec.Type));
  }

  private arnsOf(permission: Permission, handler: aws_lambda.Function, logGroup: aws_logs.ILogGroup): string[] {
    const options = this.gates.map((gate) => gate.options);
    const direct = options.filter(({ assumeRole }) => !assumeRole);
    switch (permission.on) {
      case 'eks': {
        const resource = permission.path.replace('{cluster}', () => this.settings.cluster.name);
        return direct.map(({ region }) => this.settings.stack.formatArn({ service: 'eks', region, resource }));
      }
      case 'iam': {
        const resource = permission.path;
        return direct.length > 0 ? [this.settings.stack.formatArn({ service: 'iam', region: '', resource })] : [];
      }
      case 'stacks':
        return [Aws.STACK_ID];
      case 'function':
        // The ARN that the function knows itself by may carry its version.
        return [handler.functionArn, `${handler.functionArn}:$LATEST`];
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
    const { scope, uniqueName } = this.settings;
    const policy = new aws_iam.Policy(scope, id, { policyName: `${uniqueName}-${id.toLowerCase()}`, statements });
    role.attachInlinePolicy(policy);
    return policy;
  }

  private acknowledgeWildcards(policy: aws_iam.Policy): void {
    Validations.of(policy).acknowledge({
      id: 'AwsSolutions-IAM5',
      reason:
        "EKS chooses the ids of this one cluster's associations and add-ons, an identity check reads the trust " +
        'policy of whichever role it finds, and Lambda requires its network interface actions on all resources.',
    });
  }
}

function packagedCode(gate: IConstruct, architecture: aws_lambda.Architecture): aws_lambda.Code {
  const zip = join(__dirname, '..', '..', 'assets', `eks-gate-${architecture.name}.zip`);
  if (!existsSync(zip)) {
    throw new Error(
      `${gate.node.path}: this build of cdk-eks-gate has no function for ${architecture.name}. Pass your own as \`code\`.`,
    );
  }
  return aws_lambda.Code.fromAsset(zip);
}
