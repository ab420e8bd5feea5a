//! The helper modes alone, for a program that cannot offer them itself, such as a test harness.

use std::process::ExitCode;

fn main() -> ExitCode {
    downbeat_acp::run_helper_if_asked();
    eprintln!("this program is started by Downbeat; pass its path to `AcpRuntime::with_helper`");
    ExitCode::from(2)
}
