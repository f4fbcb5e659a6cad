//! The command line.

fn main() -> std::io::Result<std::process::ExitCode> {
    eks_gate::cli::main()
}
