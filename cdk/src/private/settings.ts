// What the gates of one cluster and stack ask of the function that they share.

import { Annotations, type Stack, Token, aws_iam } from 'aws-cdk-lib';
import { Construct, type IConstruct } from 'constructs';
import { type FunctionOptions, GateAccess, type WaitOptions } from '../options';
import { differs } from './address';
import type { Cluster } from './cluster';
import { type Network, networkFor } from './network';
import { childOf, homeIn, rootStackOf } from './placement';
import { Refusal } from './refusal';
import { digest } from './template';

const SHARED_OPTIONS = Object.keys({
  runtime: true,
  architecture: true,
  code: true,
  environment: true,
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

/** A gate, or a `guard` that may make some. */
export interface Caller {
  readonly owner: IConstruct;
  readonly options: WaitOptions;
}

export type Callers = readonly [Caller, ...Caller[]];

export class Settings {
  public readonly options: FunctionOptions;
  /** Unique among the stacks that share a cluster or a role. */
  public readonly uniqueName: string;

  public constructor(
    public readonly stack: Stack,
    public readonly cluster: Cluster,
    private readonly callers: Callers,
  ) {
    this.options = mergeOptions(callers);
    const root = rootStackOf(stack);
    const nesting = stack.node.path.slice(root.node.path.length);
    const readable = root.stackName.toLowerCase().slice(0, 32);
    this.uniqueName = `eks-gate-${readable}-${digest([root.stackName, nesting, cluster.key], 8)}`;
  }

  /** Holds the function and all that serves it. */
  public get scope(): Construct {
    return childOf(homeIn(this.stack), this.cluster.key);
  }

  public get network(): Network | undefined {
    return networkFor(this.callers[0].owner, this.cluster, this.options);
  }

  /** How the function gets in. */
  public get mode(): GateAccess | 'KUBECTL' {
    const bringsRole = this.options.role ?? this.direct.length === 0;
    return this.options.access ?? (bringsRole ? GateAccess.NONE : 'KUBECTL');
  }

  /** The role that calls AWS: the one that was passed, or else one that is made on first use. */
  public get role(): aws_iam.IRole {
    return this.options.role ?? this.ownRole;
  }

  public get ownRole(): aws_iam.Role {
    const [scope, id] = this.hasRemoteRole ? [homeIn(this.cluster.stack), this.uniqueName] : [this.scope, 'Role'];
    const existing = scope.node.tryFindChild(id) as aws_iam.Role | undefined;
    return existing ?? new aws_iam.Role(scope, id, { assumedBy: new aws_iam.ServicePrincipal('lambda.amazonaws.com') });
  }

  /** Deployed stacks of a CONFIG_MAP cluster import their role from its stack, and an export in use cannot go. */
  public get hasRemoteRole(): boolean {
    return this.mode === 'KUBECTL' && this.cluster.hasAccessEntries === false && this.cluster.stack !== this.stack;
  }

  /** Why there can be no such function, if so. */
  public get obstacle(): string | undefined {
    try {
      this.verify();
      return undefined;
    } catch (error) {
      if (error instanceof Refusal) {
        return error.problem;
      }
      throw error;
    }
  }

  /** Whatever is known not to work is refused here, rather than after a wait of ten minutes. */
  public verify(): void {
    networkFor(this.callers[0].owner, this.cluster, this.options);
    const problem = this.environmentProblem() ?? this.accessProblem();
    if (problem) {
      throw new Refusal(this.callers[0].owner, problem);
    }
  }

  /** A stack with no `env` may well be deployed in `region`, so there this is no error. */
  public warnOfRegion(): void {
    const region = this.direct.find(({ options }) => options.region && options.region !== this.stack.region);
    if (region && this.isBoundToRegion && Token.isUnresolved(this.stack.region)) {
      Annotations.of(region.owner).addWarningV2(
        'eks-gate:accessEntryRegion',
        "The gate's access is to a cluster in the stack's Region. If `region` is another, pass a `role` that has access there.",
      );
    }
  }

  private get isBoundToRegion(): boolean {
    return this.mode === 'KUBECTL' || this.mode === GateAccess.ACCESS_ENTRY;
  }

  /** Those that assume no role of the user's. */
  private get direct(): Caller[] {
    return this.callers.filter(({ options }) => !options.assumeRole);
  }

  private environmentProblem(): string | undefined {
    const { stack, cluster, direct } = this;
    if (direct.length > 0 && differs(stack.account, cluster.stack.account)) {
      return 'the cluster is in another account. Pass `assumeRole`.';
    }
    if (differs(stack.region, cluster.stack.region) && this.callers.some(({ options }) => !options.region)) {
      return `the cluster is in ${cluster.stack.region}. Pass that as \`region\`.`;
    }
    const far = direct.map(({ options }) => options.region).find((it) => it && differs(it, stack.region));
    if (far && this.isBoundToRegion) {
      return (
        `a stack in ${stack.region} cannot let the gate into a cluster in ${far}. Give a role access from a stack there, ` +
        'pass it as `role` or `assumeRole`, and leave `access` out.'
      );
    }
    return undefined;
  }

  private howToGetIn(): string {
    if (this.cluster.hasKubectl) {
      return (
        "the imported kubectl provider does not name its handler's role, as which the gate enters the cluster. Pass " +
        'that as `role` to `KubectlProvider.fromKubectlProviderAttributes`. Or pass `access: GateAccess.ACCESS_ENTRY` here.'
      );
    }
    const missing = this.cluster.resource
      ? 'Give it `kubectlProviderOptions`.'
      : 'Import it with `kubectlRoleArn` or `kubectlProvider`.';
    return `the cluster has no kubectl identity for the gate to enter as. ${missing} Or pass a \`role\` that has access.`;
  }

  private accessProblem(): string | undefined {
    const { cluster, mode, options } = this;
    if (mode === 'KUBECTL') {
      return cluster.hasKubectlIdentity ? undefined : this.howToGetIn();
    }
    const installs = mode !== GateAccess.NONE;
    const rules: [boolean | undefined, string][] = [
      [
        installs && !cluster.hasKubectl,
        'the cluster has no kubectl provider to install RBAC with. Give it `kubectlProviderOptions`, or on an import ' +
          '`kubectlProvider` or `kubectlRoleArn`. Or pass a `role` that already has access.',
      ],
      [
        mode === GateAccess.ACCESS_ENTRY && cluster.hasAccessEntries === false,
        'the cluster is in CONFIG_MAP mode, which has no access entries. Leave `access` out, or change the mode.',
      ],
      [
        mode === GateAccess.RBAC_ONLY && !options.kubernetesGroup,
        '`GateAccess.RBAC_ONLY` needs the `kubernetesGroup` that the role is mapped to.',
      ],
      [
        !options.role && this.direct.length > 0 && (mode === GateAccess.RBAC_ONLY || !installs),
        `with \`GateAccess.${mode}\` nothing would let a new role into the cluster. Pass a \`role\` that is let in.`,
      ],
      [
        installs && options.kubernetesGroup?.startsWith('system:'),
        'the members of `kubernetesGroup` are confined to dry runs, so it cannot be a `system:` group.',
      ],
      [
        installs && cluster.lacksAdmissionPolicies,
        'confining the gate to dry runs needs Kubernetes 1.30. Upgrade, or leave `access` out.',
      ],
    ];
    return rules.find(([isBroken]) => isBroken)?.[1];
  }
}

function mergeOptions(callers: Callers): FunctionOptions {
  const entries = SHARED_OPTIONS.flatMap((name) => {
    const [first, ...others] = callers.filter(({ options }) => options[name] !== undefined);
    const rival = others.find(({ options }) => !isSame(options[name], first?.options[name]));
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
