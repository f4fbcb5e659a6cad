// What is known of popular charts and add-ons.

import type { CfnResource } from 'aws-cdk-lib';
import { is } from './steps';
import { textOf } from './template';

/** The namespace of each add-on that has one to itself. */
export const ADDON_NAMESPACES = new Map([
  ['adot', 'opentelemetry-operator-system'],
  ['amazon-cloudwatch-observability', 'amazon-cloudwatch'],
  ['cert-manager', 'cert-manager'],
]);

const FOUNDATIONS = new Set([
  'aws-vpc-cni',
  'calico',
  'cilium',
  'cluster-autoscaler',
  'coredns',
  'eks-pod-identity-agent',
  'karpenter',
  'karpenter-crd',
  'kube-proxy',
  'tigera-operator',
  'vpc-cni',
]);

/** A chart's name without its registry, or an add-on's name. */
export function productOf(step: CfnResource): string {
  const name = textOf(step, is(step, 'addon') ? 'AddonName' : 'Chart') ?? '';
  return name.slice(name.lastIndexOf('/') + 1);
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

/** Whether it may be that no other Pod can run before this chart's or add-on's do. */
export function isKnownFoundation(step: CfnResource): boolean {
  return FOUNDATIONS.has(productOf(step));
}

/** What a chart or an add-on intercepts. */
export function knownProbes(step: CfnResource): string[] {
  switch (productOf(step)) {
    case 'adot':
    case 'amazon-cloudwatch-observability':
      return ['pods'];
    case 'aws-load-balancer-controller':
      return ['ingresses.networking.k8s.io', 'services'];
    case 'ingress-nginx':
      return ['ingresses.networking.k8s.io'];
    case 'cert-manager':
      return ['issuers.cert-manager.io'];
    case 'external-secrets':
      return ['secretstores.external-secrets.io'];
    default:
      return [];
  }
}
