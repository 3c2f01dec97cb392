//! The command line.

/// Runs the command that the process was called with.
pub fn run() -> std::process::ExitCode {
    std::process::ExitCode::from(2)
}
