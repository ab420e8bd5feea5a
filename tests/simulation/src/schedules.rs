//! Schedules and held prompts, as clients ask for them and as the host starts them.

use std::time::Duration;

use downbeat_domain::{
    Cadence, ClientRequestId, Hold, NewSchedule, PromptContent, Result, RunTemplate, ScheduleKey,
    ScheduleName, Slot, Submission, TurnKey,
};
use downbeat_host::Host;

use crate::audit::Record;
use crate::clients::{Command, Reply, root};
use crate::random::Random;

/// How many schedules one history may have, so that their runs do not crowd out all else.
const MOST_SCHEDULES: usize = 2;

pub fn add(record: &Record, request: ClientRequestId, random: &mut Random) -> Option<Command> {
    let key = ScheduleKey::new(&root(0).workspace, &ScheduleName::labeled("for", &request));
    let every = Cadence::EveryMs(random.within(1000..=20_000).into());
    let run = Submission::new(request.clone(), PromptContent::new(request.as_str()));
    let new = NewSchedule::new(key, request, every, RunTemplate::new(run, "/").ok()?);
    (record.schedules.len() < MOST_SCHEDULES).then(|| Command::AddSchedule(Box::new(new)))
}

/// A prompt for a root that waits for a time, for a session of its workspace, or for both.
pub fn hold(record: &Record, request: ClientRequestId, random: &mut Random) -> Option<Command> {
    let session = random.pick(record.sessions.values().filter(|it| it.lineage.is_none()))?;
    let neighbours = record.sessions.values().filter(|it| it.workspace == session.workspace);
    let mut hold = Hold::default();
    hold.after = random.pick(neighbours).filter(|_| random.chance(700)).map(|it| it.id.clone());
    let delay = Duration::from_millis(random.within(0..=20_000).into());
    hold.at = (hold.after.is_none() || random.chance(300)).then(|| session.updated_at + delay);
    let mut submission = Submission::new(request.clone(), PromptContent::new(request.as_str()));
    submission.hold = Some(hold);
    Some(Command::Submit(session.key(), submission))
}

/// Sends the prompt of `slot` to the first root, with a text that no other has.
pub async fn start(host: &Host, slot: Slot) -> Result<TurnKey> {
    let mut submission = slot.submission;
    submission.content = PromptContent::new(submission.request.as_str());
    match Command::Submit(root(0), submission).send_to(host).await? {
        Reply::Submitted(turn) => Ok(turn),
        other => unreachable!("a prompt was told {other:?}"),
    }
}
