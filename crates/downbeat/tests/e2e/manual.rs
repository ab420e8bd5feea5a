//! The manual's examples, run as they are printed.

use crate::harness::World;

/// The text of each code block in `language`.
fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

fn page(path: &str) -> String {
    std::fs::read_to_string(format!("{}/../../{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

#[test]
fn the_readmes_first_command_needs_no_set_up() {
    let (world, readme) = (World::new(), page("README.md"));
    std::fs::remove_dir_all(&world.home).unwrap();
    let first = blocks(&readme, "sh")[0].lines().next().unwrap();
    assert_eq!(world.sh(&first.replace("cargo run --", "downbeat")).exits(0).stdout, "hello\n");
}

#[test]
fn the_walk_through_a_collaboration_goes_as_told() {
    let (world, page) = (World::new(), page("docs/collaboration.md"));
    let [start, restart, cancel] = blocks(&page, "sh")[..] else { panic!("the walk has changed") };
    let follow = |commands| world.sh(&format!("set -e\n{commands}")).exits(0);

    follow(start).prints("42\n").prints("count").prints("slow");
    follow(restart).prints("running");
    follow(cancel).prints("carried on\n");
    for (session, outcome) in [("lead", "canceled"), ("count", "completed"), ("slow", "canceled")] {
        assert_eq!(world.turns(session, "outcome"), [outcome]);
    }
}

#[test]
fn the_example_of_landing_goes_as_told() {
    let world = World::in_repository();
    world.script(blocks(&page("docs/landing.md"), "sh")[0]);
    assert_eq!(world.script("git status --short; git branch; ls"), "* main\na\none.txt\ntwo.txt");
}

#[test]
fn the_example_of_a_goal_goes_as_told() {
    let world = World::new();
    let example = blocks(&page("docs/unattended.md"), "sh")[1].to_owned();
    world
        .sh(&format!("set -e; mkdir project; cd project\n{example}"))
        .exits(0)
        .prints("goal passed");
}

#[test]
fn the_example_of_upkeep_goes_as_told() {
    let example = blocks(&page("docs/upkeep.md"), "sh")[0].to_owned();
    World::new().sh(&format!("set -e\n{example}")).exits(0).prints("restored greeting");
}

#[test]
fn the_example_settings_are_valid() {
    let world = World::new();
    std::fs::write(world.home.join("config.toml"), blocks(&page("docs/settings.md"), "toml")[0])
        .unwrap();
    world.ok("agents").prints("mine");
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_examples_of_a_sandbox_go_as_told() {
    let (world, page) = (World::in_repository(), page("docs/sandbox.md"));
    world.set_settings(blocks(&page, "toml")[0]);
    let ran = world.sh(&format!("set -e\n{}", blocks(&page, "sh")[0])).exits(0);
    ran.prints("refused\n").prints("sandbox workspace (bubblewrap)");
}

#[test]
fn the_walk_through_an_undo_goes_as_told() {
    let world = World::new();
    let walk = blocks(&page("docs/changes.md"), "sh")[0].to_owned();
    let ran = world.sh(&format!("set -e; mkdir project; cd project\n{walk}\nls")).exits(0);
    ran.prints("undid turn 1: 1 file +0 -1").prints("a.txt\nb.txt\n");
}

#[test]
fn the_example_of_a_race_goes_as_told() {
    let world = World::in_repository();
    world.script(blocks(&page("docs/races.md"), "sh")[1]);
    assert_eq!(world.script("git status --short; ls"), "a\ndone.txt");
}

#[test]
fn the_example_of_a_chain_and_a_schedule_goes_as_told() {
    let example = blocks(&page("docs/schedules.md"), "sh")[0].to_owned();
    World::new().sh(&format!("set -e\n{example}")).exits(0).prints("built\\n").prints("0 3 * * *");
}
