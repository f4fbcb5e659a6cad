/// Where the properties came from, which decides what they may hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    CloudFormation,
    /// As CloudFormation, before its functions are resolved.
    Template,
    Invocation,
    Cli,
}
