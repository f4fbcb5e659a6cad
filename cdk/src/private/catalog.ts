// What is known of the charts and add-ons that are most used on EKS.

import type { CfnResource } from 'aws-cdk-lib';
import type { Kind } from './kinds';
import { targetOf } from './patch';
import { is } from './steps';
import { textOf } from './template';

interface Product {
  /** API groups, each with its subgroups, or `Kind.group` where several projects share a group. */
  readonly serves?: string[];
  /** The products that must work before this one is installed, if the app has them. */
  readonly needs?: string[];
  /** Other Pods may be unable to run before this one's do. */
  readonly foundation?: 'network' | 'other';
  /** Part of the repository's URL, where the name alone could be anybody's chart. */
  readonly repository?: string;
  /** The namespace of an add-on that has one to itself. */
  readonly namespace?: string;
  /** What it intercepts. Least privilege must know at synth what the gate will probe with. */
  readonly probes?: string[];
}

const argo = (...kinds: string[]): string[] => kinds.map((kind) => `${kind}.argoproj.io`);

/** By the chart's name without its registry, or by the add-on's name. */
const PRODUCTS: Record<string, Product> = {
  adot: {
    serves: ['opentelemetry.io'],
    needs: ['cert-manager'],
    namespace: 'opentelemetry-operator-system',
    probes: ['pods'],
  },
  'amazon-cloudwatch-observability': {
    serves: ['cloudwatch.aws.amazon.com'],
    namespace: 'amazon-cloudwatch',
    probes: ['pods'],
  },
  antrea: { serves: ['antrea.io'], foundation: 'network' },
  'argo-cd': { serves: argo('Application', 'ApplicationSet', 'AppProject') },
  'argo-events': { serves: argo('EventBus', 'EventSource', 'Sensor') },
  'argo-rollouts': { serves: argo('AnalysisTemplate', 'ClusterAnalysisTemplate', 'Experiment', 'Rollout') },
  'argo-workflows': { serves: argo('ClusterWorkflowTemplate', 'CronWorkflow', 'Workflow', 'WorkflowTemplate') },
  'aws-load-balancer-controller': {
    serves: ['elbv2.k8s.aws', 'gateway.k8s.aws'],
    probes: ['ingresses.networking.k8s.io', 'services'],
  },
  'aws-node': { foundation: 'network' },
  'aws-privateca-issuer': { serves: ['awspca.cert-manager.io'], needs: ['cert-manager'] },
  'aws-vpc-cni': { foundation: 'network' },
  base: { serves: ['istio.io'], repository: 'istio' },
  calico: { serves: ['projectcalico.org'], foundation: 'network' },
  'cert-manager': { serves: ['cert-manager.io'], namespace: 'cert-manager', probes: ['issuers.cert-manager.io'] },
  cilium: { serves: ['cilium.io'], foundation: 'network' },
  'cloudnative-pg': { serves: ['postgresql.cnpg.io'] },
  'cluster-autoscaler': { foundation: 'other' },
  contour: { serves: ['projectcontour.io'] },
  coredns: { foundation: 'other' },
  crossplane: { serves: ['crossplane.io'] },
  'eck-operator': { serves: ['k8s.elastic.co'] },
  'eks-pod-identity-agent': { foundation: 'other' },
  'external-dns': { serves: ['externaldns.k8s.io'] },
  'external-secrets': { serves: ['external-secrets.io'], probes: ['secretstores.external-secrets.io'] },
  flagger: { serves: ['flagger.app'] },
  flannel: { foundation: 'network' },
  'flink-kubernetes-operator': { serves: ['flink.apache.org'], needs: ['cert-manager'] },
  flux2: { serves: ['toolkit.fluxcd.io'] },
  gatekeeper: { serves: ['gatekeeper.sh'] },
  gateway: { needs: ['istiod'], repository: 'istio' },
  'gateway-helm': { serves: ['gateway.envoyproxy.io'] },
  'grafana-operator': { serves: ['grafana.integreatly.org'] },
  'ingress-nginx': { probes: ['ingresses.networking.k8s.io'] },
  istiod: { serves: ['istio.io'], needs: ['base'] },
  karpenter: { serves: ['karpenter.sh', 'karpenter.k8s.aws'], needs: ['karpenter-crd'], foundation: 'other' },
  'karpenter-crd': { serves: ['karpenter.sh', 'karpenter.k8s.aws'], foundation: 'other' },
  keda: { serves: ['keda.sh'] },
  'kube-prometheus-stack': { serves: ['monitoring.coreos.com'], needs: ['prometheus-operator-crds'] },
  'kube-proxy': { foundation: 'other' },
  'kuberay-operator': { serves: ['ray.io'] },
  kueue: { serves: ['kueue.x-k8s.io'] },
  kyverno: { serves: ['kyverno.io'] },
  'opentelemetry-operator': { serves: ['opentelemetry.io'], needs: ['cert-manager'] },
  'prometheus-operator-crds': { serves: ['monitoring.coreos.com'] },
  'rabbitmq-cluster-operator': { serves: ['rabbitmq.com'] },
  'sealed-secrets': { serves: ['SealedSecret.bitnami.com'] },
  'secrets-store-csi-driver': { serves: ['secrets-store.csi.x-k8s.io'] },
  'snapshot-controller': { serves: ['snapshot.storage.k8s.io'] },
  'spark-operator': { serves: ['sparkoperator.k8s.io'] },
  'strimzi-kafka-operator': { serves: ['strimzi.io'] },
  'tigera-operator': { serves: ['operator.tigera.io', 'projectcalico.org'], foundation: 'network' },
  traefik: { serves: ['traefik.io'] },
  'trust-manager': { serves: ['trust.cert-manager.io'], needs: ['cert-manager'] },
  velero: { serves: ['velero.io'] },
  vpa: { serves: ['VerticalPodAutoscaler.autoscaling.k8s.io'] },
  'vpc-cni': { foundation: 'network' },
};

/** A chart's name without its registry, an add-on's name, or the name of what a patch changes. */
export function productOf(step: CfnResource): string {
  const name = is(step, 'patch')
    ? targetOf(step).name
    : (textOf(step, is(step, 'addon') ? 'AddonName' : 'Chart') ?? '');
  return name.slice(name.lastIndexOf('/') + 1);
}

export function knownOf(step: CfnResource): Product | undefined {
  const name = productOf(step);
  const product = Object.hasOwn(PRODUCTS, name) ? PRODUCTS[name] : undefined;
  const origin = [textOf(step, 'Repository'), textOf(step, 'Chart')].join();
  return origin.includes(product?.repository ?? '') ? product : undefined;
}

export function isKnownToServe(step: CfnResource, { group, kind }: Kind): boolean {
  return knownOf(step)?.serves?.some((served) => `.${kind}.${group}`.endsWith(`.${served}`)) ?? false;
}

export function isLoadBalancerController(step: CfnResource): boolean {
  return is(step, 'chart') && productOf(step) === 'aws-load-balancer-controller';
}

export function isKarpenter(step: CfnResource): boolean {
  return is(step, 'chart') && productOf(step) === 'karpenter';
}

export function isPodIdentityAgent(step: CfnResource): boolean {
  return is(step, 'addon') && productOf(step) === 'eks-pod-identity-agent';
}

/** Whether a chart's release or namespace is called after a known CNI. */
export function isNamedAsNetwork(chart: CfnResource): boolean {
  const names = [textOf(chart, 'Release'), textOf(chart, 'Namespace')];
  return Object.entries(PRODUCTS).some(([name, it]) => it.foundation === 'network' && names.includes(name));
}

export function isKnownFoundation(step: CfnResource): boolean {
  return knownOf(step)?.foundation !== undefined;
}
