apiVersion: v2
name: eks-gate-guard
description: Refuses every write by the gate's group that is not a dry run
# Terraform upgrades a local chart only when this or its values change, so the policy is in the values.
version: 0.1.0
kubeVersion: ">= 1.30.0-0"
