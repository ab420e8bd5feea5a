//! Sets an agent's model, mode and options, one at a time.
//!
//! Each change may alter what else is on offer, so the next is chosen only after the reply to the
//! last, and a wish is refused only when no change is left that could make it possible.

use downbeat_domain::{AgentSettings, Failure, FailureCode};
use downbeat_ports::{RuntimeError, RuntimeResult};

use super::Client;
use super::conversation::{Conversation, failure};
use super::settings::{Change, Settings, Wish};

/// A change that was sent, with the value that it left. An agent may store a value in its own way.
struct Sent {
    wish: Wish,
    left: Option<String>,
}

impl Client {
    /// Gives the agent all of `wanted`, or else leaves it as it was.
    pub(super) async fn configure(&self, wanted: &AgentSettings) -> RuntimeResult<()> {
        let _alone = self.configuring.lock().await;
        let before = self.when_ready(|agent| Ok(agent.settings.snapshot())).await?;
        let wishes = |agent: &Conversation| agent.settings.wishes(wanted, agent.profile);
        let result = self.grant(wishes).await;
        if matches!(result, Err(RuntimeError::Refused(_))) {
            self.grant(|_| before.clone()).await?;
        }
        self.update(|state| state.conversation.report_offer());
        result
    }

    async fn grant(&self, wishes: impl Fn(&Conversation) -> Vec<Wish>) -> RuntimeResult<()> {
        let mut sent = Vec::new();
        loop {
            let send_next = |agent: &mut Conversation| {
                let change = next_change(&agent.settings, &wishes(agent), &sent);
                Ok(change.map(|change| {
                    let (method, params) = agent.settings.begin(&change, &agent.session);
                    (change, agent.peer.call(method, params))
                }))
            };
            let Some((change, reply)) = self.when_ready(send_next).await? else { break };
            let reply = self.reply(reply).await;
            let finish = |agent: &mut Conversation| {
                agent.settings.is_changing = false;
                match reply.ok_or_else(|| RuntimeError::Unavailable("it is ending".into()))? {
                    Ok(reply) => agent.settings.finish(&change, &reply),
                    Err(error) => {
                        let context = format!("the agent refused {:?}: ", change.wish.value);
                        let code = FailureCode::InvalidSetting;
                        let refusal = failure(agent.profile, &error, code, &context);
                        give_up(agent, &change.wish, refusal)?;
                    }
                }
                Ok(agent.settings.current(&change.wish.topic).map(str::to_owned))
            };
            let left = self.when_ready(finish).await?;
            sent.push(Sent { wish: change.wish, left });
        }
        self.when_ready(|agent| {
            for wish in wishes(agent) {
                if let Some(why) = why_not_granted(&agent.settings, &wish, &sent) {
                    give_up(agent, &wish, FailureCode::InvalidSetting.because(why))?;
                }
            }
            Ok(())
        })
        .await
    }
}

/// A required wish is sent a second time if a later change undid it, so it wins over a kept one.
fn next_change(settings: &Settings, wishes: &[Wish], sent: &[Sent]) -> Option<Change> {
    let may_be_sent =
        |wish: &&Wish| match sent.iter().filter(|it| it.wish.topic == wish.topic).count() {
            0 => true,
            1 => wish.is_required && !is_as_left(settings, wish, sent),
            _ => false,
        };
    wishes.iter().filter(may_be_sent).find_map(|wish| settings.change_for(wish))
}

fn is_as_left(settings: &Settings, wish: &Wish, sent: &[Sent]) -> bool {
    let last = sent.iter().rfind(|sent| sent.wish == *wish);
    last.is_some_and(|last| last.left.as_deref() == settings.current(&wish.topic))
}

fn why_not_granted(settings: &Settings, wish: &Wish, sent: &[Sent]) -> Option<String> {
    let is_undone = settings.change_for(wish).is_some() && !is_as_left(settings, wish, sent);
    let undone = || format!("the agent cannot have {:?} with its other settings", wish.value);
    settings.why_not(wish).or_else(|| is_undone.then(undone))
}

/// Refuses a required wish. Any other is left out, and the next turn says so.
fn give_up(agent: &mut Conversation, wish: &Wish, refusal: Failure) -> RuntimeResult<()> {
    if wish.is_required {
        return Err(RuntimeError::Refused(refusal));
    }
    agent.note(format!("An earlier setting is left out for now: {}.", refusal.message));
    Ok(())
}
