//! Whole deployments, by the CDK, CloudFormation and Terraform.

mod cdk;
mod cdk_deploy;
pub mod stacks;
mod templates;
pub mod terraform;
