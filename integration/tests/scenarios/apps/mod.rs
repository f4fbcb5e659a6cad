//! Whole deployments, by the CDK, CloudFormation and Terraform.

pub mod adot;
mod cdk;
mod cdk_deploy;
pub mod stacks;
pub mod templates;
pub mod terraform;
