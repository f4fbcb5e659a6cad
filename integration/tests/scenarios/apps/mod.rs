//! Whole deployments, by the CDK, CloudFormation and Terraform.
//!
//! They are the longest tests. Tests start in order of name, so under this one they do not run on alone at the end.

mod cdk;
pub mod stacks;
pub mod terraform;
