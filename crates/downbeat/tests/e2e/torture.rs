//! A short run of `cargo xtask torture`: one round of each kind.

use std::process::Command;

use crate::harness::built;

const HELD: &str = "every promise held";

fn torture(options: &str, verdict: &str) {
    let mut torture = Command::new(built("--package torture --example torture"));
    torture.args(["--downbeat", env!("CARGO_BIN_EXE_downbeat")]).args(options.split(' '));
    let ran = torture.output().unwrap();
    let output = String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()).into_owned();
    assert!(ran.status.success() && output.contains(verdict), "{output}");
}

#[test]
#[ignore = "needs `unshare` and the right to mount a tmpfs in a user namespace"]
fn the_promises_hold_under_load_while_processes_die_and_disks_fail() {
    torture("--seed 0 --kills 24 --kills-per-round 8", HELD);
}

#[test]
#[ignore = "needs the same, and PostgreSQL's programs"]
fn the_promises_hold_on_three_nodes_while_their_database_crashes_too() {
    torture("--nodes 3 --seed 0 --kills 24 --kills-per-round 12", HELD);
}

#[test]
#[ignore = "needs root, a loop device, `mkfs.ext4` and a C compiler"]
fn power_cuts_lose_nothing_unless_a_sync_is_taken_out() {
    torture("--seed 1 --file-system ext4 --power-cuts 4", HELD);
    torture("--seed 1 --file-system ext4 --planted snapshots", "every missing sync was found");
}
