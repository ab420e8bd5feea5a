//! What the real agents report beside their answer reaches the user, and is counted once.

use crate::User;

#[test]
#[ignore = "needs tests/real-agents/install.sh"]
fn geminis_broken_reply_is_taken_back_and_its_cached_tokens_count_once() {
    let user = User::of("gemini");
    user.run("[[cut]] [[say whole]]").finish().exits(0).says("Retry");
    let turn = &user.world.json("show a")["turns"][0];
    assert_eq!((&turn["text"], &turn["usage"]["input_tokens"]), (&"whole".into(), &1000.into()));
    user.world.ok("show a").prints("cut off").prints("took this back");
}

#[test]
#[ignore = "needs tests/real-agents/install.sh"]
fn claudes_subagent_has_its_task_and_its_answer_shown() {
    let user = User::of("claude");
    let task = r#""prompt":"Look around \u005b\u005bsay \u0066ound\u005d\u005d""#;
    let kind = r#""subagent_type":"general-purpose","run_in_background":false"#;
    let call = format!(r#"{{"description":"scout",{task},{kind}}}"#);
    let run = user.run(&format!("[[tool Agent {call}]]")).finish().exits(0);
    run.says("To sub-agent scout")
        .says("  Look around")
        .says("From sub-agent scout")
        .says("  found");
    user.world.ok("show a").prints("  Look around").prints("From sub-agent scout\n  found");
}
