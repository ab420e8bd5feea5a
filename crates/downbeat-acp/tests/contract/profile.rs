//! Each point of each profile, against the real program. `tests/real-agents` runs it offline.

use downbeat_acp::Profile;
use downbeat_domain::{
    Action, Agent, AgentInfo, AgentSettings, Context, FailureCode, InteractionKind, MessageKind,
    Outcome, Report, Request, Supervision, ToolKind, TurnRef,
};
use downbeat_ports::{Launch, McpServer, RuntimeController, RuntimeError, Stop};
use serde_json::json;

use crate::process::is_alive;
use crate::rig::{Rig, assert_failure};

tests! {
    REAL: [
        it_asks_with_the_exact_command_or_diff_and_reports_the_output_once,
        it_is_recognised_when_started_by_a_command_line,
        in_a_consult_it_writes_nothing_unasked,
        its_mode_and_model_can_be_set_without_a_word_in_the_transcript,
        it_calls_an_mcp_server,
        it_calls_an_mcp_server_over_http,
        it_tells_a_commands_exit_code_or_none,
        a_cancel_with_a_question_open_is_confirmed,
        a_cancel_kills_its_command_and_leaves_it_usable,
        a_turn_is_charged_only_its_own_cost_after_a_restore_or_a_fork,
        without_a_key_it_says_how_to_log_in,
        its_providers_usage_limit_is_recognised,
    ],
    CLAUDE_AND_OPENCODE: [a_subagent_asks_or_is_not_started],
    ALL_BUT_OPENCODE: [it_asks_inside_the_turn_to_leave_plan_mode, unattended_it_asks_no_model_for_permission_and_its_retries_are_shown],
    GEMINI: [a_rejected_key_says_how_to_log_in],
}

const KIT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/real-agents");

fn launch_with(rig: &Rig, agent: Agent, variables: &[(&str, &str)]) -> Launch {
    let work = rig.folder.join("work");
    std::fs::create_dir_all(&work).unwrap();
    let path = format!("{KIT}/bin:{}", std::env::var("PATH").unwrap());
    let kit = [("PATH", &*path), ("REAL_AGENTS_SCRATCH", rig.folder.to_str().unwrap())];
    let mut launch = rig.launch_of(agent);
    launch.cwd = work.to_str().unwrap().into();
    launch.environment = Some(kit.iter().chain(variables).copied().collect());
    launch
}

fn launch(rig: &Rig) -> Launch {
    launch_with(rig, Agent::named(rig.profile().to_string()), &[])
}

/// Starts the agent as a host does for a user who has chosen nothing.
async fn start(rig: &Rig, launch: Launch) -> AgentInfo {
    let info = rig.try_start(launch).await.unwrap();
    configure(rig, |_| {}).await;
    info
}

async fn configure(rig: &Rig, choose: impl FnOnce(&mut AgentSettings)) {
    let mut settings = AgentSettings::default();
    choose(&mut settings);
    rig.runtime.configure(&rig.id, settings).await.unwrap();
}

/// Runs a turn, gives every question the answer `action`, and returns those questions.
async fn run(rig: &mut Rig, script: &str, action: Action) -> (TurnRef, Vec<Request>) {
    let (before, mut asked) = (rig.seen.asked().len(), Vec::new());
    let turn = rig.send(script).await;
    loop {
        let next = rig.see(|seen| match seen.asked().get(before + asked.len()) {
            Some(&(asker, question)) => Some(Some((asker.clone(), question.clone()))),
            None => seen.end(&turn).map(|_| None),
        });
        let Some((asker, question)) = next.await else { return (turn, asked) };
        rig.answer(&asker, &question, action).await;
        asked.push(question);
    }
}

/// Has the agent's own tool write `x` to `work/file`.
fn write_file(rig: &Rig) -> String {
    let path = rig.folder.join("work/file");
    let (tool, input) = match rig.profile() {
        Profile::Claude => ("Write", json!({ "file_path": path, "content": "x" })),
        Profile::Gemini => ("write_file", json!({ "file_path": path, "content": "x" })),
        Profile::OpenCode => ("write", json!({ "filePath": path, "content": "x" })),
        _ => ("apply_patch", json!("*** Begin Patch\n*** Add File: file\n+x\n*** End Patch")),
    };
    format!("[[tool {tool} {input}]]")
}

async fn it_asks_with_the_exact_command_or_diff_and_reports_the_output_once(rig: &mut Rig) {
    start(rig, launch(rig)).await;
    // Codex reports nothing of a command's first moment.
    let command = "touch 'a b'\nsleep 3; echo done";
    let (turn, asked) = run(rig, &format!("[[ask {command}]]"), Action::Approve).await;
    assert_eq!(asked[0].tool.as_ref().unwrap().command.as_deref(), Some(command));
    assert_eq!(rig.seen.text_of(&turn, MessageKind::ToolCall).trim_end(), "done");
    assert!(rig.has_file("work/a b"));

    let (_, asked) = run(rig, &write_file(rig), Action::Approve).await;
    let edit = asked[0].tool.as_ref().unwrap();
    assert_eq!((edit.kind, edit.diffs[0].new_text.trim_end()), (Some(ToolKind::Edit), "x"));
    assert!(edit.paths[0].ends_with("/work/file") && rig.has_file("work/file"));
}

async fn it_is_recognised_when_started_by_a_command_line(rig: &mut Rig) {
    let command = rig.profile().command().iter().map(|&word| word.into()).collect();
    start(rig, launch_with(rig, Agent::from_command(command), &[])).await;
    let (_, asked) = run(rig, "[[ask touch made]]", Action::Deny).await;
    assert_eq!(asked[0].tool.as_ref().unwrap().command.as_deref(), Some("touch made"));
    run(rig, &write_file(rig), Action::Deny).await;
    assert!(!rig.has_file("work/made") && !rig.has_file("work/file"));
}

async fn in_a_consult_it_writes_nothing_unasked(rig: &mut Rig) {
    rig.try_start(launch(rig)).await.unwrap();
    configure(rig, |settings| settings.supervision = Supervision::ReadOnly).await;
    let mut questions = Vec::new();
    for script in ["[[run touch file]]", "[[ask touch file]]", &write_file(rig)] {
        questions.push(run(rig, script, Action::Deny).await.1.len());
        assert!(!rig.has_file("work/file"), "{script}");
    }
    let expected = match rig.profile() {
        Profile::Codex => [0, 1, 1],  // Its sandbox stops the first.
        Profile::Gemini => [0, 0, 0], // It has no shell, and refuses the write itself.
        _ => [1, 1, 1],
    };
    assert_eq!(questions, expected);
}

async fn its_mode_and_model_can_be_set_without_a_word_in_the_transcript(rig: &mut Rig) {
    let info = start(rig, launch(rig)).await;
    let first = rig.run("[[say one]]").await.0;
    let last_model = info.models.last().cloned();
    assert!(info.plan_mode.is_some() && last_model.is_some(), "{info:?}");
    configure(rig, |settings| (settings.mode, settings.model) = (info.plan_mode, last_model)).await;
    assert_eq!(rig.reply_to("[[say two]]").await, "two");
    assert_eq!(rig.seen.text(&first), "one");

    configure(rig, |_| {}).await;
    run(rig, "[[ask touch made]]", Action::Approve).await;
    assert!(rig.has_file("work/made"), "it has left plan mode");
}

async fn it_calls_an_mcp_server(rig: &mut Rig) {
    let mut server = McpServer::default();
    server.name = "test".into();
    server.command = vec!["/usr/bin/env".into(), "python3".into(), format!("{KIT}/mcp_server.py")];
    let stamp = rig.folder.join("stamp").to_str().unwrap().to_owned();
    server.environment =
        [("STAMP", stamp), ("PATH", std::env::var("PATH").unwrap())].into_iter().collect();
    call_stamp(rig, server).await;
}

async fn it_calls_an_mcp_server_over_http(rig: &mut Rig) {
    let mut server = McpServer::default();
    server.name = "test".into();
    server.url = Some("http://127.0.0.1:4141/mcp".into());
    server.headers =
        [("x-stamp", rig.folder.join("stamp").to_str().unwrap())].into_iter().collect();
    call_stamp(rig, server).await;
}

async fn it_tells_a_commands_exit_code_or_none(rig: &mut Rig) {
    start(rig, launch(rig)).await;
    let (turn, _) = run(rig, "[[ask exit 3]]", Action::Approve).await;
    let tells = matches!(rig.profile(), Profile::Claude | Profile::Codex);
    assert_eq!(rig.seen.tools(&turn).iter().find_map(|tool| tool.exit_code), tells.then_some(3));
}

async fn call_stamp(rig: &mut Rig, server: McpServer) {
    let mut launch = launch(rig);
    launch.mcp_servers = vec![server];
    start(rig, launch).await;

    let script = match rig.profile() {
        Profile::Claude => {
            r#"[[tool ToolSearch {"query":"select:mcp__test__stamp"}]] [[tool stamp]]"#
        }
        _ => "[[tool stamp]]",
    };
    // An agent may take a prompt before its servers are up.
    let asked = loop {
        let (turn, asked) = run(rig, script, Action::Approve).await;
        if !rig.seen.text(&turn).contains("no stamp is offered") {
            break asked;
        }
    };
    assert!(rig.has_file("stamp"));
    assert_eq!(asked.len(), usize::from(rig.profile() != Profile::OpenCode));
    for question in asked {
        assert!(question.title.contains("stamp"), "{question:?}");
        assert_ne!(question.tool.unwrap().kind, Some(ToolKind::Read));
    }
}

async fn a_cancel_with_a_question_open_is_confirmed(rig: &mut Rig) {
    start(rig, launch(rig)).await;
    let turn = rig.send("[[ask touch made]]").await;
    rig.question(0).await;
    rig.cancel(&[&turn]).await;
    assert_eq!(rig.seen.end(&turn).unwrap().outcome, Outcome::Canceled);
    assert!(!rig.has_file("work/made"));
}

async fn a_cancel_kills_its_command_and_leaves_it_usable(rig: &mut Rig) {
    start(rig, launch(rig)).await;
    let turn = rig.send(&format!("[[ask {}; tail -f /dev/null]]", crate::rig::detach("pid"))).await;
    let question = rig.question(0).await;
    rig.answer(&turn, &question, Action::Approve).await;
    let orphan = rig.pid_in("work/pid").await;

    rig.cancel(&[&turn]).await;
    assert_eq!(rig.seen.end(&turn).unwrap().outcome, Outcome::Canceled);
    assert!(!is_alive(orphan));
    run(rig, "[[ask touch made]]", Action::Approve).await;
    assert!(rig.has_file("work/made"));
}

async fn a_turn_is_charged_only_its_own_cost_after_a_restore_or_a_fork(rig: &mut Rig) {
    // The scripted model counts the same tokens for every reply.
    let count = async |rig: &mut Rig| {
        let (turn, _) = rig.run("[[count]]").await;
        rig.runtime.stop(&rig.id, Stop::Gently).await.unwrap();
        rig.drain().await;
        let usage = rig.seen.usage(&turn);
        assert_eq!(usage.iter().find_map(|usage| usage.output_tokens), Some(50));
        let costs = usage.iter().rev().find_map(|usage| usage.cost.zip(usage.context_cost));
        (rig.seen.text(&turn), costs.unzip())
    };
    let info = start(rig, launch(rig)).await;
    let (_, (first, mut total)) = count(rig).await;
    assert_eq!(first.is_some(), matches!(rig.profile(), Profile::Claude | Profile::OpenCode));
    assert_eq!((info.can_resume, info.can_fork), (true, rig.profile() != Profile::Gemini));

    let fork = info.can_fork.then(|| (Context::Fork(info.context.clone()), "count=3"));
    for (context, expected) in [(Context::Resume(info.context), "count=2")].into_iter().chain(fork)
    {
        let counts_anew = matches!((rig.profile(), &context), (Profile::Claude, Context::Fork(_)));
        rig.next_runtime().await;
        let mut launch = launch(rig);
        (launch.context, launch.context_cost) = (context, total);
        start(rig, launch).await;
        let (before, text, cost);
        (before, (text, (cost, total))) = (total, count(rig).await);
        assert_eq!(text, expected);
        assert_eq!(cost.is_some(), first.is_some());
        // It also pays for requests of its own, such as a title, so only its total is a measure.
        if let Some((before, total)) = before.zip(total) {
            assert_eq!(total <= before, counts_anew, "from {before} to {total}");
            assert_eq!(cost, Some(if counts_anew { total } else { total - before }));
        }
    }
}

async fn without_a_key_it_says_how_to_log_in(rig: &mut Rig) {
    let agent = Agent::named(rig.profile().to_string());
    let failure =
        match rig.try_start(launch_with(rig, agent, &[("REAL_AGENTS_LOGGED_OUT", "1")])).await {
            Err(RuntimeError::Refused(failure)) => failure,
            started => {
                started.unwrap();
                rig.run("[[say hello]]").await.1.error.unwrap()
            }
        };
    assert_failure(&failure, FailureCode::AuthRequired, &[rig.profile().login_hint().unwrap()]);
}

async fn a_rejected_key_says_how_to_log_in(rig: &mut Rig) {
    start(rig, launch(rig)).await;
    assert_eq!(rig.run("[[fail 401]]").await.1.error.unwrap().code, FailureCode::AuthRequired);
}

async fn its_providers_usage_limit_is_recognised(rig: &mut Rig) {
    start(rig, launch(rig)).await;
    let reset = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() as i64 + 2 * 3600;
    let failure = rig.run(&format!("[[limit {reset}]]")).await.1.error.unwrap();
    assert_eq!(failure.code, FailureCode::AgentError);
    let told = failure.usage_limit.unwrap().resets_at.map(|time| time.millis() / 1000);
    // Codex names the minute. With a key for their login, the others name no time.
    let end_of_minute = (reset / 60 + 1) * 60;
    assert_eq!(told, (rig.profile() == Profile::Codex).then_some(end_of_minute), "{failure}");
}

async fn a_subagent_asks_or_is_not_started(rig: &mut Rig) {
    start(rig, launch(rig)).await;
    let task = r#""description":"scout","prompt":"\u005b\u005bask touch made\u005d\u005d""#;
    let script = match rig.profile() {
        Profile::Claude => {
            format!(r#"[[tool Agent {{{task},"subagent_type":"general-purpose"}}]]"#)
        }
        _ => format!(r#"[[tool task {{{task},"subagent_type":"general"}}]]"#),
    };
    let (turn, asked) = run(rig, &script, Action::Approve).await;
    if rig.profile() == Profile::OpenCode {
        return assert_eq!(rig.seen.text(&turn), "no task is offered");
    }
    let [child] = rig.seen.children()[..] else { panic!("{:?}", rig.seen.children()) };
    assert_eq!((&child.parent, &*child.task), (&turn, "scout"));
    assert_eq!(rig.seen.asked(), [(&child.child, &asked[0])]);
    assert!(rig.seen.text(&child.child).starts_with("[[ask touch made]]"), "it has its task");
    assert_eq!(rig.seen.calls(&turn)[0], "To sub-agent scout: [[ask touch made]]");
    assert_eq!(rig.seen.end(&child.child).unwrap().outcome, Outcome::Completed);
    assert!(rig.has_file("work/made"));
}

async fn unattended_it_asks_no_model_for_permission_and_its_retries_are_shown(rig: &mut Rig) {
    rig.try_start(launch(rig)).await.unwrap();
    configure(rig, |settings| settings.supervision = Supervision::Unattended).await;
    let (_, asked) = run(rig, "[[ask echo x > f]]", Action::Approve).await;
    assert!(asked.len() == 1 && rig.has_file("work/f"), "{asked:?}");

    let turn = rig.send("[[fail 500]]").await;
    let notice = rig.see(|seen| Some(seen.notices(&turn).first()?.to_string())).await;
    assert!(notice.contains("Retry 1") || notice.contains("Reconnecting"), "{notice}");
}

async fn it_asks_inside_the_turn_to_leave_plan_mode(rig: &mut Rig) {
    rig.try_start(launch(rig)).await.unwrap();
    configure(rig, |settings| settings.mode = Some("plan".into())).await;
    let (script, asking_mode) = match rig.profile() {
        Profile::Codex => ("[[say <proposed_plan>\nrhubarb\n</proposed_plan>]]", "read-only"),
        Profile::Gemini => (
            r#"[[tool write_file {"file_path":"rhubarb.md","content":"x"}]]
               [[tool exit_plan_mode {"plan_filename":"rhubarb.md"}]]"#,
            "default",
        ),
        _ => (
            r#"[[tool ToolSearch {"query":"select:ExitPlanMode"}]]
               [[tool ExitPlanMode {"plan":"rhubarb"}]]"#,
            "default",
        ),
    };
    let (turn, asked) = run(rig, script, Action::Approve).await;
    assert_eq!(asked[0].kind, InteractionKind::Plan);
    let shown = serde_json::to_string(&asked[0]).unwrap();
    assert!(shown.contains("rhubarb"), "the user sees the plan, or its file: {shown}");
    assert_eq!(rig.seen.end(&turn).unwrap().outcome, Outcome::Completed);
    let modes =
        rig.seen.all(|r| if let Report::ModeChanged { mode } = r { Some(mode) } else { None });
    assert_eq!(modes, [asking_mode]);
}
