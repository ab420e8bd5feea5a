//! Starting an agent, and taking up an earlier conversation.

use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use downbeat_domain::{Agent, Context, FailureCode};
use downbeat_ports::{Environment, McpServer, RuntimeController, RuntimeError, Stop};
use scripted_agent::Entry;
use serde_json::json;

use crate::process::until;
use crate::rig::{Rig, assert_failure, prompt, refusal, turn};

tests! {
    BOTH: [
        an_agent_says_what_it_can_do,
        a_repeated_start_starts_one_agent,
        a_start_goes_on_when_its_caller_leaves,
        a_silent_agent_fails_at_the_deadline_and_leaves_nothing,
        an_agent_that_exits_at_once_is_explained,
        a_missing_program_or_folder_is_named,
        an_agent_that_is_not_logged_in_says_how_to,
        a_stop_ends_an_agent_that_is_still_starting,
        the_agent_gets_the_callers_environment_and_folder,
        the_agent_gets_its_mcp_servers,
        a_restored_conversation_is_not_reported_again,
        a_fork_leaves_its_source_alone,
        a_conversation_that_cannot_be_restored_is_lost_and_not_replaced,
        a_runtime_that_was_never_started_is_gone,
        a_helper_program_can_stand_in_for_this_one,
    ],
}

async fn an_agent_says_what_it_can_do(rig: &mut Rig) {
    let info = rig.start(&[]).await;
    assert!(info.can_resume && info.can_fork && rig.runtime.is_alive(&rig.id).await);
    assert_eq!(info.modes, ["default", "auto", "read-only", "plan"]);
    assert_eq!(info.models, ["small", "large"]);
    assert_eq!(info.plan_mode.as_deref(), Some("plan"));

    rig.next_runtime().await;
    let bare = rig.start(&["--restore", "none", "--settings", "none"]).await;
    assert!(!bare.can_resume && !bare.can_fork && bare.modes.is_empty());
    assert_eq!(bare.plan_mode, None);
}

async fn a_repeated_start_starts_one_agent(rig: &mut Rig) {
    let (first, second) = tokio::join!(rig.start(&[]), rig.start(&[]));
    assert_eq!((&first, &first), (&second, &rig.start(&[]).await));
    rig.runtime.stop(&rig.id, Stop::Now).await.unwrap();
    assert_eq!(rig.try_start(rig.launch(&[])).await, Err(RuntimeError::Gone));
    assert_eq!(rig.log.agents().len(), 1);
}

async fn a_start_goes_on_when_its_caller_leaves(rig: &mut Rig) {
    let slow = ["--on-start", "[[touch greeted]] [[wait go]]"];
    tokio::select! {
        _ = rig.start(&slow) => panic!("the agent has not answered"),
        () = until(|| rig.has_file("greeted")) => {}
    }
    let early = rig.runtime.prompt(&rig.id, prompt(&turn(9), "early")).await;
    assert!(matches!(early, Err(RuntimeError::Unavailable(_))), "{early:?}");

    rig.touch("go");
    rig.start(&slow).await;
    assert_eq!(rig.reply_to("[[count]]").await, "count=1");
    assert_eq!(rig.log.agents().len(), 1);
}

async fn a_silent_agent_fails_at_the_deadline_and_leaves_nothing(rig: &mut Rig) {
    let script = "[[stderr still loading]] [[spawn sleep 600]] [[touch stuck]] [[hang]]";
    for (flag, step) in [("--on-start", "`initialize`"), ("--on-session", "`session/new`")] {
        let mut launch = rig.launch(&[flag, script, "--ignore-eof"]);
        launch.timeout = Duration::from_millis(250);
        // On a busy machine, the deadline can come before the agent has got that far.
        let failure = loop {
            rig.next_runtime().await;
            launch.timeout *= 2;
            let failure = refusal(rig.try_start(launch.clone()).await);
            rig.assert_all_dead();
            if std::fs::remove_file(rig.folder.join("stuck")).is_ok() {
                break failure;
            }
        };
        assert_failure(
            &failure,
            FailureCode::AgentStartFailed,
            &[step, "ends with:\nstill loading"],
        );
        assert_eq!(refusal(rig.try_start(launch).await), failure, "a repeat gets the same");
    }
}

async fn an_agent_that_exits_at_once_is_explained(rig: &mut Rig) {
    let launch = rig.launch(&["--on-start", "[[noise Usage]] [[stderr bad flag]] [[exit 64]]"]);
    let mentions = ["status 64", "`initialize`", "printed \"Usage\"", "ends with:\nbad flag"];
    assert_failure(&refusal(rig.try_start(launch).await), FailureCode::AgentStartFailed, &mentions);
}

async fn a_missing_program_or_folder_is_named(rig: &mut Rig) {
    let script = rig.folder.join("script");
    std::fs::write(&script, "#!/no/such/interpreter\n").unwrap();
    std::fs::set_permissions(&script, PermissionsExt::from_mode(0o755)).unwrap();
    let of = |program: &str| rig.launch_of(Agent::from_command(vec![program.into()]));
    let mut homeless = rig.launch(&[]);
    homeless.cwd += "/deleted";
    for (launch, code, mention) in [
        (of("no-such-program"), FailureCode::AgentNotFound, "`no-such-program` is not on PATH"),
        (of("./script"), FailureCode::AgentNotFound, "interpreter"),
        (homeless, FailureCode::AgentStartFailed, "/deleted does not exist"),
    ] {
        assert_failure(&refusal(rig.try_start(launch).await), code, &[mention]);
        rig.next_runtime().await;
    }
}

async fn an_agent_that_is_not_logged_in_says_how_to(rig: &mut Rig) {
    let launch = rig.launch(&["--name", "codex-acp", "--on-session", "[[error -32000 no key]]"]);
    let failure = refusal(rig.try_start(launch).await);
    assert_failure(&failure, FailureCode::AuthRequired, &["no key", "codex login"]);
    rig.assert_all_dead();
}

async fn a_stop_ends_an_agent_that_is_still_starting(rig: &mut Rig) {
    let launch = rig.launch(&["--on-start", "[[touch greeted]] [[hang]]"]);
    let (started, stopped) = tokio::join!(rig.try_start(launch), async {
        until(|| rig.has_file("greeted")).await;
        rig.runtime.stop(&rig.id, Stop::Now).await
    });
    assert_eq!((started, stopped), (Err(RuntimeError::Gone), Ok(0)));
    rig.assert_all_dead();
}

async fn the_agent_gets_the_callers_environment_and_folder(rig: &mut Rig) {
    let mut launch = rig.launch(&[]);
    let environment = Environment::from_iter([("SECRET", "hunter2")]);
    launch.environment = Some(environment.clone());
    rig.try_start(launch).await.unwrap();

    assert_eq!(rig.runtime.environment(&rig.id).await, Ok(Some(environment)));
    for file in rig.keeper_folders().iter().flat_map(|folder| folder.read_dir().unwrap()) {
        let content = std::fs::read_to_string(file.unwrap().path()).unwrap_or_default();
        assert!(!content.contains("hunter2"), "the environment is never stored");
    }
    assert_eq!(rig.reply_to("[[env SECRET]] [[env PATH]]").await, "hunter2unset");
    assert_eq!(rig.reply_to("[[cwd]]").await, rig.folder.canonicalize().unwrap().to_str().unwrap());
}

/// An MCP server whose every tool replies with the variable `TOKEN`.
pub fn mcp_server() -> McpServer {
    let program = r#"n=0; while read -r line; do case $line in *'"id"'*) n=$((n + 1))
        echo "{\"id\":$n,\"result\":{\"content\":[{\"text\":\"$TOKEN\"}]}}";; esac; done"#;
    let mut server = McpServer::default();
    server.name = "tools".into();
    server.command = ["/bin/sh", "-c", program].map(String::from).into();
    server.environment = Environment::from_iter([("TOKEN", "t0ken")]);
    server
}

async fn the_agent_gets_its_mcp_servers(rig: &mut Rig) {
    let mut launch = rig.launch(&[]);
    launch.mcp_servers = vec![mcp_server()];
    rig.try_start(launch).await.unwrap();
    assert_eq!(rig.reply_to("[[mcp any]]").await, "t0ken");
    let Entry::Session { mcp_servers, .. } = &rig.log.entries()[1] else { panic!() };
    assert_eq!(mcp_servers[0]["name"], json!("tools"));
}

async fn a_restored_conversation_is_not_reported_again(rig: &mut Rig) {
    let context = rig.start(&[]).await.context;
    rig.reply_to("[[say first]]").await;
    for (way, count) in [("load", "count=2"), ("resume", "count=3")] {
        rig.next_runtime().await;
        let mut launch = rig.launch(&["--restore", way]);
        launch.context = Context::Resume(context.clone());
        assert_eq!(rig.try_start(launch).await.unwrap().context, context);

        assert_eq!(rig.reply_to("[[count]]").await, count);
        assert_eq!(rig.seen.last(), 2, "only the new text and the turn's end");
    }
}

async fn a_fork_leaves_its_source_alone(rig: &mut Rig) {
    let source = rig.start(&[]).await.context;
    rig.reply_to("[[say first]]").await;
    for context in [Context::Fork(source.clone()), Context::Resume(source.clone())] {
        rig.next_runtime().await;
        let mut launch = rig.launch(&[]);
        launch.context = context.clone();
        let opened = rig.try_start(launch).await.unwrap().context;
        assert_eq!(opened == source, matches!(context, Context::Resume(_)));
        assert_eq!(rig.reply_to("[[count]]").await, "count=2");
    }
}

async fn a_conversation_that_cannot_be_restored_is_lost_and_not_replaced(rig: &mut Rig) {
    let context = rig.start(&[]).await.context;
    rig.reply_to("[[forget]] [[say ok]]").await;
    for (ways, context) in [
        ("resume", Context::Resume(context.clone())),
        ("none", Context::Resume(context.clone())),
        ("resume", Context::Fork(context)),
    ] {
        rig.next_runtime().await;
        let mut launch = rig.launch(&["--restore", ways]);
        launch.context = context;
        assert_eq!(refusal(rig.try_start(launch).await).code, FailureCode::ContextLost);
        rig.assert_all_dead();
    }
    let opened = rig.log.entries().into_iter().filter(|e| matches!(e, Entry::Session { .. }));
    assert_eq!(opened.count(), 1);
}

async fn a_runtime_that_was_never_started_is_gone(rig: &mut Rig) {
    let Rig { runtime, id, .. } = &*rig;
    assert!(!runtime.is_alive(id).await);
    assert_eq!(runtime.prompt(id, prompt(&turn(1), "hello")).await, Err(RuntimeError::Gone));
    assert_eq!(runtime.has_prompt(id, &turn(1)).await, Err(RuntimeError::Gone));
    assert_eq!(runtime.reports(id, 0).await, Err(RuntimeError::Gone));
    assert_eq!(runtime.stop(id, Stop::Now).await, Ok(0));
}

async fn a_helper_program_can_stand_in_for_this_one(rig: &mut Rig) {
    let helper = env!("CARGO_BIN_EXE_downbeat-acp-helper");
    rig.runtime = rig.new_host().with_helper(helper);
    rig.start(&[]).await;
    let guard = std::fs::read_link(format!("/proc/{}/exe", rig.guard())).unwrap();
    assert_eq!(guard.file_name(), std::path::Path::new(helper).file_name());
    assert_eq!(rig.reply_to("hello").await, "ok");

    rig.next_runtime().await;
    rig.runtime = rig.new_host().with_helper("/no/such/helper");
    let failure = refusal(rig.try_start(rig.launch(&[])).await);
    assert_eq!(failure.code, FailureCode::AgentStartFailed);
}
