//! The tools with which an agent starts and follows children of its own.
//!
//! # Invariant: repeating a call starts no second child
//!
//! A child's request id is a digest of the caller's turn and the call's arguments. So neither a
//! transport's retry nor a model's, after its own timeout, needs to remember anything.

mod replies;

use std::time::Duration;

use downbeat_domain::{
    Agent, Asker, ClientRequestId, CollaborationKind, CollaborationRequest, ErrorCode,
    PromptContent, Reader, Result, Scope, Session, SessionId, SessionKey, SessionName,
};
use downbeat_host::{Caller, new_request_id};
use downbeat_ports::Environment;

pub use self::replies::ToolReply;
use crate::app::invalid;
use crate::{App, LandOptions, NewWorktree};

/// A call that has waited less than this is the model's own, and not a transport's retry.
const FIRST_TRY: Duration = Duration::from_secs(1);

/// The tools of one session's agent, for one call. They reach only the sessions below it.
///
/// # Errors
///
/// A method that takes a child's name is `not_found` if no session below this one has it.
#[derive(Debug)]
pub struct ChildTools {
    app: App,
    parent: Session,
    waited: Duration,
}

/// What an agent wants a child to do. An empty text means the default.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ChildTask {
    /// The whole task or question.
    pub prompt: String,
    /// The child's agent; by default the parent's.
    pub agent: String,
    /// The child's name. If that is taken, it gets a variant.
    pub name: String,
    /// The child's model.
    pub model: String,
    /// Whether the child gets a git worktree and a branch of its own.
    pub worktree: bool,
}

impl App {
    /// The tools of the agent of `parent`, for a call that has already taken `waited` on earlier
    /// tries. That counts against the call's time limit.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such session.
    pub async fn child_tools(&self, parent: &SessionKey, waited: Duration) -> Result<ChildTools> {
        let key = parent.clone();
        let parent = self.host.read(move |store| store.session(&key)).await?;
        Ok(ChildTools { app: self.clone(), parent, waited })
    }

    /// Records that the agent of `parent` has been given the results of `children`.
    ///
    /// A session that is not its child is ignored.
    pub async fn collect_results(&self, parent: &SessionKey, children: &[SessionId]) -> Result<()> {
        for child in children {
            let child = SessionKey::new(&parent.workspace, child);
            let lookup = child.clone();
            let made = self.host.read(move |store| store.find_collaboration(&lookup)).await?;
            if made.is_some_and(|made| made.source == parent.id) {
                self.host.collect(&child).await?;
            }
        }
        Ok(())
    }
}

impl ChildTools {
    /// Lists the agents that a child can use.
    pub async fn list_agents(&self) -> Result<ToolReply> {
        let environment = self.app.host.environment_of(&self.parent).await?;
        let environment = environment.unwrap_or_else(Environment::of_this_process);
        let agents = self.app.platform.agents(&environment).await?;
        Ok(replies::agents(&agents, &self.parent.agent))
    }

    /// Starts a child, and waits up to `limit` for its result. A repeat joins the same child.
    ///
    /// # Errors
    ///
    /// `invalid_argument` if an agent that may only read asks for a worktree, and those of
    /// [`App::collaborate`].
    pub async fn start(
        &self,
        kind: CollaborationKind,
        task: &ChildTask,
        limit: Duration,
    ) -> Result<ToolReply> {
        let mut request = self.request(kind, task)?;
        let child = request.target();
        let key = child.clone();
        let wanted = request.name.clone();
        let lookup = self.app.host.read(move |store| {
            let name = wanted.map(|name| free_name(store, &key, name)).transpose()?;
            Ok((store.find_collaboration(&key)?.is_some(), name))
        });
        let (is_repeat, name) = lookup.await?;
        if !is_repeat {
            request.name = name;
            let worktree = task.worktree.then(NewWorktree::default);
            self.app.collaborate(request, worktree.as_ref(), &Caller::default()).await?;
        }
        let mut reply = self.results(vec![child], limit).await?;
        if is_repeat && self.waited < FIRST_TRY {
            reply.text.insert_str(0, "You made this call before, so no new child was started.\n\n");
        }
        Ok(reply)
    }

    /// Waits up to `limit` for the result of `child`, or else for every result that is outstanding.
    pub async fn wait(&self, child: Option<String>, limit: Duration) -> Result<ToolReply> {
        let parent = self.parent.key();
        let children = self.app.host.read(move |store| match child {
            Some(name) => Ok(vec![descendant(store, &parent, &name)?.key()]),
            None => outstanding(store, &parent),
        });
        self.results(children.await?, limit).await
    }

    /// Says at once how far `child` has got, or else lists the children.
    pub async fn read(&self, child: Option<String>) -> Result<ToolReply> {
        let parent = self.parent.key();
        let reply = self.app.host.read(move |store| match child {
            Some(name) => replies::progress(store, &descendant(store, &parent, &name)?),
            None => replies::tree(store, &parent),
        });
        reply.await
    }

    /// Cancels the turn of `child`, and waits up to `limit` for it to end.
    pub async fn cancel(&self, child: String, limit: Duration) -> Result<ToolReply> {
        let parent = self.parent.key();
        let child = self.app.host.read(move |store| descendant(store, &parent, &child)).await?;
        if let Some(turn) = child.active_turn_key() {
            self.app.host.cancel(&turn, false).await?;
        }
        self.results(vec![child.key()], limit).await
    }

    /// Lands the work of `child` on the branch that it came from, under the project's check, and
    /// waits up to `limit` for that. A repeat joins it, or finds that nothing is left to land.
    ///
    /// # Errors
    ///
    /// `invalid_argument` if the agent may only read, and those of [`App::land`].
    pub async fn land(
        &self,
        child: String,
        message: Option<String>,
        limit: Duration,
    ) -> Result<ToolReply> {
        if self.may_only_read() {
            return Err(invalid("you may only read, so land nothing"));
        }
        let parent = self.parent.key();
        let lookup = self.app.host.read(move |store| {
            let child = descendant(store, &parent, &child)?;
            Ok((store.open_landing(&child.key())?, child))
        });
        let (open, child) = lookup.await?;
        let joined = open.and_then(|open| Some(open.landing()?.request.clone()));
        let mut options = LandOptions::new(joined.unwrap_or_else(new_request_id));
        options.message = message;
        let key = child.key();
        let landing = self.app.land(&key, options);
        let landed = tokio::time::timeout(limit, landing).await.ok().transpose()?;
        Ok(replies::landing(&child, landed.as_ref()))
    }

    fn may_only_read(&self) -> bool {
        self.parent.read_only || self.parent.is_in_plan_mode()
    }

    fn request(&self, kind: CollaborationKind, task: &ChildTask) -> Result<CollaborationRequest> {
        let ChildTask { prompt, agent, name, model, worktree } = task;
        if *worktree && self.may_only_read() {
            return Err(invalid("you may only read, so make no worktree"));
        }
        let turn = self.parent.active_turn.as_ref().map_or("", |turn| turn.as_str());
        let place = if *worktree { "worktree" } else { "" };
        let id = ClientRequestId::derived([turn, kind.into(), prompt, agent, name, model, place]);
        let given = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        let mut request = CollaborationRequest::new(kind, self.parent.key(), id);
        request.asker = Asker::Agent;
        request.content = Some(PromptContent::new(prompt.clone()));
        request.agent = given(agent).filter(|it| *it != self.parent.agent.name).map(Agent::named);
        request.name = given(name).map(|name| name.parse()).transpose()?;
        request.model = given(model);
        Ok(request)
    }

    /// Waits until `children` have ended or `limit` is used up, and says where each stands.
    async fn results(&self, children: Vec<SessionKey>, limit: Duration) -> Result<ToolReply> {
        let ended = async {
            for child in children.clone() {
                let scope = Scope::Session(child.clone());
                let check = move |store: Reader<'_>| Ok(store.is_at_rest(&child)?.then_some(()));
                self.app.host.wait_until(scope, check).await?;
            }
            Ok(())
        };
        tokio::time::timeout(limit.saturating_sub(self.waited), ended).await.unwrap_or(Ok(()))?;
        self.app.host.read(move |store| replies::results(store, &children)).await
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
    for child in store.children(parent)? {
        let made = store.find_collaboration(&child.key())?;
        if made.is_some_and(|made| made.owed || !made.status.is_final()) {
            children.push(child.key());
        }
    }
    Ok(children)
}
