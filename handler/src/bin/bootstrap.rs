//! The Lambda function.

fn main() -> Result<(), lambda_runtime::Error> {
    eks_gate::lambda::serve()
}
