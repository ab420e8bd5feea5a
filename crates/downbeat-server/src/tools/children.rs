//! What each tool does, for the session that calls it.
//!
//! # Invariant: repeating a call starts no second child
//!
//! A child's request id is a digest of the caller's turn and the call's arguments. So neither the
//! relay's retry nor a model's, after its own timeout, needs to remember anything.

use std::time::Duration;

use downbeat_domain::{
    Agent, Asker, ClientRequestId, CollaborationKind, CollaborationRequest, ErrorCode,
    PromptContent, Reader, Result, Scope, Session, SessionKey, SessionName,
};
use downbeat_host::Caller;
use downbeat_ports::Environment;

use super::catalog::{Cancel, Read, Task, Wait, patience};
use super::{Told, report};
use crate::server::App;

pub(super) struct Parent<'a> {
    pub app: &'a App,
    pub session: Session,
    /// How long this call has taken on earlier tries.
    pub waited: Duration,
}

impl Parent<'_> {
    pub(super) async fn list_agents(&self) -> Result<Told> {
        let environment = self.app.host.environment_of(&self.session).await?;
        let environment = environment.unwrap_or_else(Environment::of_this_process);
        let agents = self.app.platform.agents(&environment).await?;
        Ok(report::agents(&agents, &self.session.agent))
    }

    pub(super) async fn start(&self, kind: CollaborationKind, task: Task) -> Result<Told> {
        let mut request = self.request(kind, &task)?;
        let (child, wanted) = (request.target(), request.name.clone());
        let key = child.clone();
        let (is_repeat, name) = self
            .app
            .host
            .read(move |store| {
                let name = wanted.map(|name| free_name(store, &key, name)).transpose()?;
                Ok((store.rows().collaboration(&key)?.is_some(), name))
            })
            .await?;
        if !is_repeat {
            request.name = name;
            self.app.collaborate(&self.session, request, task.worktree, &Caller::default()).await?;
        }
        let limit = if task.background { Duration::ZERO } else { patience(task.timeout_seconds) };
        let mut told = self.results(vec![child], limit).await?;
        if is_repeat && self.waited < Duration::from_secs(1) {
            told.text.insert_str(0, "You made this call before, so no new child was started.\n\n");
        }
        Ok(told)
    }

    pub(super) async fn wait(&self, wait: Wait) -> Result<Told> {
        let parent = self.session.key();
        let children = self.app.host.read(move |store| match wait.child.as_str() {
            "" => outstanding(store, &parent),
            name => Ok(vec![descendant(store, &parent, name)?.key()]),
        });
        self.results(children.await?, patience(wait.timeout_seconds)).await
    }

    pub(super) async fn read(&self, read: Read) -> Result<Told> {
        let parent = self.session.key();
        let told = self.app.host.read(move |store| match read.child.as_str() {
            "" => report::tree(store, &parent),
            name => report::progress(store, &descendant(store, &parent, name)?),
        });
        told.await
    }

    pub(super) async fn cancel(&self, cancel: Cancel) -> Result<Told> {
        let parent = self.session.key();
        let child =
            self.app.host.read(move |store| descendant(store, &parent, &cancel.child)).await?;
        if let Some(turn) = child.active_turn_key() {
            self.app.host.cancel(&turn, false).await?;
        }
        self.results(vec![child.key()], patience(0.0)).await
    }

    fn request(&self, kind: CollaborationKind, task: &Task) -> Result<CollaborationRequest> {
        if task.worktree && (self.session.read_only || self.session.is_in_plan_mode()) {
            return Err(
                ErrorCode::InvalidArgument.because("you may only read, so make no worktree")
            );
        }
        let turn = self.session.active_turn.as_ref().map_or("", |turn| turn.as_str());
        let place = if task.worktree { "worktree" } else { "" };
        let Task { prompt, agent, name, model, .. } = task;
        let id = ClientRequestId::derived([turn, kind.into(), prompt, agent, name, model, place]);
        let given = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        let mut request = CollaborationRequest::new(kind, self.session.key(), id);
        request.asker = Asker::Agent;
        request.content = Some(PromptContent::new(prompt.clone()));
        request.agent = given(agent).filter(|a| *a != self.session.agent.name).map(Agent::named);
        request.name = given(name).map(|name| name.parse()).transpose()?;
        request.model = given(model);
        Ok(request)
    }

    /// Waits until `children` have ended or `limit` is used up, and says where each stands.
    async fn results(&self, children: Vec<SessionKey>, limit: Duration) -> Result<Told> {
        let ended = async {
            for child in children.clone() {
                let scope = Scope::Session(child.clone());
                let check = move |store: Reader<'_>| Ok(store.is_at_rest(&child)?.then_some(()));
                self.app.host.wait_until(scope, check).await?;
            }
            Ok(())
        };
        tokio::time::timeout(limit.saturating_sub(self.waited), ended).await.unwrap_or(Ok(()))?;
        self.app.host.read(move |store| report::results(store, &children)).await
    }
}

/// `name`, or else a variant of it: an agent cannot know the names outside its own tree.
fn free_name(store: Reader<'_>, child: &SessionKey, name: SessionName) -> Result<SessionName> {
    match store.resolve(&child.workspace, name.as_str()) {
        Err(error) if error.code == ErrorCode::NotFound => Ok(name),
        Ok(holder) if holder.id == child.id => Ok(name),
        Err(error) if !error.is_refusal() => Err(error),
        _ => format!("{name}-{:.4}", child.id).parse(),
    }
}

/// The session below `parent` that is called `name`. Any other is as good as absent.
fn descendant(store: Reader<'_>, parent: &SessionKey, name: &str) -> Result<Session> {
    let below = store.subtree(parent)?.into_iter().skip(1);
    let is_variant = |child: &Session| child.name.as_str() == format!("{name}-{:.4}", child.id);
    let is_meant = |child: &Session| child.name.as_str() == name || child.id.as_str() == name;
    let latest =
        below.filter(|child| is_meant(child) || is_variant(child)).max_by_key(|c| c.created_at);
    latest.ok_or_else(|| {
        let advice = "call read with no child to list them";
        ErrorCode::NotFound.because(format!("you have no child called {name:?}; {advice}"))
    })
}

/// The children that are working, or whose result `parent` has not been given.
fn outstanding(store: Reader<'_>, parent: &SessionKey) -> Result<Vec<SessionKey>> {
    let mut children = Vec::new();
    for child in store.rows().children(parent)? {
        let made = store.rows().collaboration(&child.key())?;
        if made.is_some_and(|made| made.owed || !made.status.is_final()) {
            children.push(child.key());
        }
    }
    Ok(children)
}
