//! What a known agent needs from the user's home. The scripted agent stands in for each.

use super::{LANDLOCK, root, world_with};
use crate::harness::{World, eventually};

/// The flag for a scripted agent whose command names `program`, so that it is taken for that.
fn posing_as(world: &World, program: &str) -> String {
    world.agent_with(&format!("--default {program}"))
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_consult_keeps_its_login_and_its_skills_or_says_why_not() {
    let world = world_with("");
    let root = root(&world);
    world.set_settings(&format!("[sandbox]\nwrite = ['{root}/agent.log', '{root}/outside']"));
    world.script(
        "cd && mkdir -p .aws .claude .config/gcloud .codex/skills/mine
         echo aws >.aws/credentials && echo gcloud >.config/gcloud/credentials
         echo skill >.codex/skills/mine/SKILL.md",
    );
    world.ok("run -s a hi");
    let consult = |program, files: &str| {
        let read = format!("'[[run cat {files} >../outside/seen; true]] [[env DOWNBEAT_SANDBOX]]'");
        let ran = world.ok(&format!("consult a {} {read}", posing_as(&world, program)));
        (ran, world.script("xargs <../outside/seen"))
    };
    let clouds = "~/.aws/credentials ~/.config/gcloud/credentials";
    for (settings, level, seen) in [
        (r#"{"env": {"CLAUDE_CODE_USE_BEDROCK": "0"}}"#, "read-only", ""),
        (r#"{"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}"#, "read-only", "aws"),
        (r#"{"env": {"CLAUDE_CODE_USE_VERTEX": 1}}"#, "read-only", "gcloud"),
        (r#"{"apiKeyHelper": "pass key"}"#, "unset", "aws gcloud"),
    ] {
        std::fs::write(world.user_home.join(".claude/settings.json"), settings).unwrap();
        let (ran, found) = consult("claude-agent-acp", clouds);
        assert_eq!(found, seen, "{settings}");
        assert_eq!(ran.prints(level).stderr.contains("apiKeyHelper"), level == "unset");
    }
    assert_eq!(consult("codex-acp", "$CODEX_HOME/skills/mine/SKILL.md").1, "skill");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_consult_whose_own_agent_cannot_start_confined_runs_unconfined_and_says_so() {
    let world = world_with("");
    let script = format!("touch ~/.state && exec {}", world.agent_line(""));
    let stateful = |name| {
        let command = shlex::try_join(["sh", "-c", &script, name]).unwrap();
        format!("--agent-cmd {}", shlex::try_quote(&command).unwrap())
    };
    let (own, known) = (stateful("own"), stateful("claude-agent-acp"));
    world.ok("run -s a hi");

    world.run(&format!("consult a {known} hi")).exits(1).says("or use --sandbox off");
    world.run(&format!("consult a {own} --sandbox read-only hi")).exits(1);
    assert!(!world.user_home.join(".state").exists());

    let ran = world.ok(&format!("consult a {own} --name asked '[[count]]'"));
    ran.prints("count=1").says("the system does not enforce that").says("`write` under [sandbox]");
    assert_eq!(world.json("show asked")["sandbox"], "off");

    // A confined consult cannot get out through a child.
    world.set_settings(&format!("[sandbox]\nwrite = ['{}/agent.log']", root(&world)));
    world.ok("consult a --name confined --detach '[[wait go]]'");
    eventually("its start", || world.json("show confined")["sandbox"] == "read-only");
    world.run(&format!("delegate confined {own} --name below hi")).exits(1);
    assert_eq!(world.json("show below")["last_error"]["code"], "start_failed_in_sandbox");
}

#[test]
#[ignore = "needs Landlock"]
fn opencode_is_refused_where_it_could_not_reach_its_own_server() {
    let world = world_with(&format!("{LANDLOCK}\nallow_hosts = []"));
    let run = format!("run --sandbox read-only {} hi", posing_as(&world, "opencode"));
    world.run(&run).exits(1).says("a server of its own");
    world.ok("run -s a hi");
    let consult = format!("consult a {} hi", posing_as(&world, "opencode"));
    world.run(&consult).exits(1).says("a server of its own");
}
