//! The runtime port's contract, against real processes: in-process, and through keepers.
//!
//! This program is also what those processes run: the keeper, the guard, the `shell` agent, the
//! scripted agent, and a host for tests to kill.

#![allow(clippy::unwrap_used, clippy::panic, reason = "this is a test, with a `main` of its own")]

/// Lists a module's tests under the flavours that they run in. One left out is dead code.
macro_rules! tests {
    ($($flavours:ident: [$($test:ident),* $(,)?]),* $(,)?) => {
        pub fn tests() -> Vec<libtest_mimic::Trial> {
            let module = module_path!().rsplit("::").next().unwrap();
            let mut trials = Vec::new();
            $($(for &flavour in crate::rig::$flavours {
                trials.push(crate::rig::trial(module, stringify!($test), flavour, $test));
            })*)*
            trials
        }
    };
}

mod agent_turn;
mod attachment;
mod cancel;
mod death;
mod keeper;
mod noise;
mod process;
mod profile;
mod prompt;
mod question;
mod record;
mod report;
mod rig;
mod seen;
mod settings;
mod shell;
mod start;
mod subagent;

fn main() -> std::process::ExitCode {
    downbeat_acp::run_helper_if_asked();
    match std::env::args().nth(1).as_deref() {
        Some(rig::AS_AGENT) => scripted_agent::main_with(std::env::args_os().skip(2)),
        Some(rig::AS_HOST) => rig::be_a_host(),
        _ => {}
    }
    let modules = [
        start::tests,
        prompt::tests,
        attachment::tests,
        report::tests,
        record::tests,
        question::tests,
        settings::tests,
        noise::tests,
        cancel::tests,
        agent_turn::tests,
        subagent::tests,
        death::tests,
        keeper::tests,
        shell::tests,
        profile::tests,
    ];
    let tests = modules.iter().flat_map(|tests| tests()).collect();
    libtest_mimic::run(&libtest_mimic::Arguments::from_args(), tests).exit_code()
}
