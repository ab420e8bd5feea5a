//! The sandbox, under each mechanism. Every file, process and server that is tried is the test's own.

mod changes;
mod guards;
mod landing;
mod levels;
mod logins;
mod network;
mod own_commands;
mod work;

use crate::harness::World;

const BUBBLEWRAP: &str = "mechanism = 'bubblewrap'";
const LANDLOCK: &str = "mechanism = 'landlock'";
/// As on a kernel with no Landlock.
const BUBBLEWRAP_ALONE: &str = "mechanism = 'bubblewrap'\nlandlock_abi = 0";
/// As on Ubuntu 24.04.
const OLD_LANDLOCK: &str = "mechanism = 'landlock'\nlandlock_abi = 4";
/// As on a machine that has neither.
const NOTHING: &str = "mechanism = 'landlock'\nlandlock_abi = 0";

/// Makes a test of each function for each of the mechanisms that are named.
macro_rules! under {
    ($mechanisms:tt: $($test:ident),+ $(,)?) => {$(under!(@ $test $mechanisms);)+};
    (@ $test:ident [$($name:ident = $mechanism:ident),+]) => {
        mod $test {$(
            #[test]
            #[ignore = "needs bubblewrap, Landlock and Python"]
            fn $name() {
                super::$test(crate::sandbox::$mechanism);
            }
        )+}
    };
}
use under;

/// A repository, and beside it the user's home and a folder `outside`. `table` goes in `[sandbox]`.
fn world_with(table: &str) -> World {
    let mut world = World::in_repository();
    world.user_home = world.folder.with_file_name("user");
    world.script("mkdir ~ ../outside && mv .gitconfig ~");
    world.set_settings(&format!("[sandbox]\n{table}"));
    world
}

/// The command that has the agent `shell` run `script` in the session `s`.
fn shell(flags: &str, script: &str) -> String {
    format!("run -s s --agent shell --approve all {flags} {}", shlex::try_quote(script).unwrap())
}

/// A script that tries each command, and prints the name of each that succeeds.
fn trying(attempts: &[(&str, &str)]) -> String {
    let line = |(name, command): &(&str, &str)| {
        format!("if ({command}) >/dev/null 2>&1; then echo \"{name}\"; fi\n")
    };
    attempts.iter().map(line).collect()
}

/// What that script prints if all succeed.
fn names(attempts: &[(&str, &str)]) -> String {
    attempts.iter().map(|(name, _)| format!("{name}\n")).collect()
}

/// The folder that holds all of the world.
fn root(world: &World) -> String {
    world.folder.parent().unwrap().display().to_string()
}
