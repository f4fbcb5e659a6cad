//! Whole deployments, by the CDK, CloudFormation and Terraform.

mod cdk;
pub mod stacks;
mod templates;
pub mod terraform;
