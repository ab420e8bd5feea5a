//! What an embedder gets from the use cases, with no server.

#![allow(clippy::unwrap_used, reason = "a test fails by panic")]

use std::sync::Arc;

use downbeat_app::{App, NewWorktree, RunRequest, RunTarget};
use downbeat_conformance::terms::{approval, asked, ended, prompt};
use downbeat_conformance::{ManualClock, ScriptedRuntime};
use downbeat_domain::{
    Action, Decider, ErrorCode, InteractionStatus, OperationResult, Outcome, Rule, Scope,
    Timestamp, ToolKind, TurnKey, WorkspaceId, Worktree,
};
use downbeat_host::Host;
use downbeat_memory::MemoryStore;
use downbeat_ports::{MockPlatform, MockWorkspaces, Preferences, WorktreePlan};

struct Embedded {
    app: App,
    agents: Arc<ScriptedRuntime>,
}

impl Embedded {
    async fn start(rules: Vec<Rule>, mut files: MockWorkspaces) -> Self {
        files.expect_resolve_folder().returning(|folder| Ok(folder.to_owned()));
        files.expect_plan_worktree().returning(|request| {
            let worktree = Worktree::new(request.origin.clone(), "/tree".into(), "topic".into());
            Ok(WorktreePlan::new(worktree, "/tree".into()))
        });
        files.expect_complete_worktree().return_const(Ok(Vec::new()));
        let mut preferences = Preferences::default();
        preferences.default_agent = "usual".into();
        preferences.rules = rules;
        let mut platform = MockPlatform::new();
        platform.expect_preferences().return_const(Ok(preferences));
        platform.expect_check_agent().return_const(Ok(()));
        platform.expect_project().return_const(Ok(Default::default()));
        platform.expect_project_sandbox().return_const(Ok(Default::default()));
        platform.expect_reclaim().return_const(Ok(()));

        let clock = Arc::new(ManualClock::new(Timestamp::from_millis(0)));
        let agents = Arc::new(ScriptedRuntime::new(clock.clone()));
        let host = Host::builder(Arc::new(MemoryStore::new()), agents.clone())
            .clock(clock)
            .workspaces(Arc::new(files));
        Self { app: App::new(host.start().await.unwrap(), Arc::new(platform)), agents }
    }

    /// Runs a turn whose agent asks to edit a file, and returns its question.
    async fn question(&self) -> downbeat_domain::Interaction {
        self.agents.respond_with(|call| {
            let turn = call.turn.key(&WorkspaceId::default());
            vec![asked(&turn, approval("edit", ToolKind::Edit))]
        });
        let session = self.app.run(request(false)).await.unwrap().turn.session;
        let asked = self.app.host().wait_until(Scope::Session(session.clone()), move |store| {
            Ok(store.interactions_of(&session)?.pop())
        });
        asked.await.unwrap()
    }

    /// Runs a turn in a worktree to its end.
    async fn turn_in_a_worktree(&self) -> TurnKey {
        self.agents.respond_with(|call| {
            vec![ended(&call.turn.key(&WorkspaceId::default()), Outcome::Completed)]
        });
        let turn = self.app.run(request(true)).await.unwrap().turn;
        self.app.host().wait_for_turn(&turn).await.unwrap();
        turn
    }

    async fn has_session(&self) -> bool {
        let found = self.app.host().read(|store| store.resolve(&WorkspaceId::default(), "task"));
        found.await.is_ok()
    }
}

fn request(worktree: bool) -> RunRequest {
    let mut request = RunRequest::new(prompt("Fix it"));
    request.target = RunTarget::Named("task".into());
    request.cwd = Some("/project".into());
    request.worktree = worktree.then(NewWorktree::default);
    request
}

#[tokio::test]
async fn a_prompt_gets_the_users_agent_and_permission_rules() {
    let rule = serde_json::from_str(r#"{"effect": "deny", "kind": "edit"}"#).unwrap();
    let embedded = Embedded::start(vec![rule], MockWorkspaces::new()).await;
    let question = embedded.question().await;

    assert_eq!(question.status, InteractionStatus::Answered);
    assert_eq!(question.answer.unwrap().action, Some(Action::Deny));
    assert!(matches!(question.decided, Some(Decider::Rule { .. })));
    assert_eq!(embedded.agents.launches()[0].agent.name, "usual");
}

#[tokio::test]
async fn an_answer_is_returned_as_its_attempt_left_it_and_a_rival_is_refused() {
    let embedded = Embedded::start(Vec::new(), MockWorkspaces::new()).await;
    let id = embedded.question().await.id;

    let answered = embedded.app.host().answer(&id, Action::Approve.into()).await.unwrap();
    assert_eq!(answered.operation.unwrap().result(), Some(OperationResult::Answered));
    embedded.app.answer(&id, Action::Approve.into()).await.unwrap();
    let rival = embedded.app.answer(&id, Action::Deny.into()).await;
    assert_eq!(rival.unwrap_err().code, ErrorCode::Conflict);
}

#[tokio::test]
async fn a_worktree_is_made_once_and_goes_with_its_session_unless_it_holds_work() {
    let mut files = MockWorkspaces::new();
    files.expect_create_worktree().once().return_const(Ok(()));
    files.expect_check_removable().return_const(Err(ErrorCode::SubjectState.because("edits")));
    files.expect_remove_worktree().once().withf(|_, force| *force).return_const(Ok(true));
    let embedded = Embedded::start(Vec::new(), files).await;

    let turn = embedded.turn_in_a_worktree().await;
    assert_eq!(embedded.app.run(request(true)).await.unwrap().turn, turn);
    assert_eq!(embedded.agents.launches()[0].cwd, "/tree");

    assert_eq!(embedded.app.remove(&turn.session, false).await.unwrap_err().message, "edits");
    assert!(embedded.has_session().await);
    assert_eq!(embedded.app.remove(&turn.session, true).await.unwrap().kept_branches, ["topic"]);
    assert!(!embedded.has_session().await);
}

#[tokio::test]
async fn a_worktree_that_fails_keeps_its_session_only_if_it_cannot_be_discarded() {
    for discarded in [Ok(()), Err(ErrorCode::Io.because("read-only file system"))] {
        let mut files = MockWorkspaces::new();
        files.expect_create_worktree().return_const(Err(ErrorCode::Io.because("no space")));
        files.expect_discard_worktree().return_const(discarded.clone());
        let embedded = Embedded::start(Vec::new(), files).await;

        let error = embedded.app.run(request(true)).await.unwrap_err();
        assert_eq!(error.code, ErrorCode::Io);
        assert!(error.message.starts_with("no space"), "{error}");
        assert_eq!(embedded.has_session().await, discarded.is_err());
        assert!(embedded.agents.launches().is_empty());
    }
}
