//! How a command ends: its exit code, and the error that explains it.

use std::process::ExitCode;

use downbeat_api::ErrorBody;
use downbeat_domain::{
    ErrorCode, GoalStatus, GoalView, Outcome, RaceStatus, RaceView, TurnPhase, TurnView,
};

use crate::settings::SettingsError;
use crate::terminal::{self, OutputClosed, clean, paint};

/// The exit codes that scripts rely on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    BadInput = 2,
    TimedOut = 3,
    NotFound = 4,
    Conflict = 6,
    /// A budget or a usage limit has paused the work, which can be resumed.
    Paused = 7,
    Canceled = 130,
    /// As after SIGPIPE: nobody reads the answer any more, and the turn's outcome is not known.
    BrokenPipe = 141,
    /// As after SIGTERM.
    Terminated = 143,
}

impl From<Outcome> for Exit {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Completed => Self::Done,
            Outcome::Failed | Outcome::Interrupted => Self::Failed,
            Outcome::Canceled => Self::Canceled,
        }
    }
}

impl From<&TurnView> for Exit {
    fn from(turn: &TurnView) -> Self {
        match turn.outcome {
            Some(outcome) => outcome.into(),
            None if turn.phase == TurnPhase::Removed => Self::Canceled,
            None => Self::Done,
        }
    }
}

impl From<&GoalView> for Exit {
    fn from(goal: &GoalView) -> Self {
        match goal.status {
            GoalStatus::Paused => Self::Paused,
            GoalStatus::Canceled => Self::Canceled,
            status if status.is_success() => Self::Done,
            _ => Self::Failed,
        }
    }
}

impl From<&RaceView> for Exit {
    fn from(race: &RaceView) -> Self {
        let mut goals = race.entrants.iter().filter_map(|entrant| entrant.goal.as_ref());
        let has_timed_out = goals.any(|goal| goal.reason.as_deref() == Some(Refusal::TIMED_OUT));
        match race.status {
            RaceStatus::Won => Self::Done,
            RaceStatus::Paused => Self::Paused,
            RaceStatus::Canceled if has_timed_out => Self::TimedOut,
            RaceStatus::Canceled => Self::Canceled,
            _ => Self::Failed,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

/// An error with a code to match on, from the daemon or from the command itself.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub code: String,
    pub message: String,
}

impl Refusal {
    pub const TIMED_OUT: &str = "timed_out";
    pub const CANCELED: &str = "canceled";
    pub const PAUSED: &str = "paused";

    pub fn new(code: impl ToString, message: impl Into<String>) -> Self {
        Self { code: code.to_string(), message: message.into() }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::InvalidArgument, message)
    }

    /// `error` with its code, or with the code `error` if it has none.
    pub fn of(error: &anyhow::Error) -> Self {
        let code = if let Some(refusal) = error.downcast_ref::<Self>() {
            refusal.code.clone()
        } else if let Some(error) = error.downcast_ref::<downbeat_domain::Error>() {
            error.code.to_string()
        } else if let Some(error) = error.downcast_ref::<downbeat_api::Error>() {
            error.code().to_owned()
        } else if error.is::<SettingsError>() {
            ErrorCode::InvalidArgument.to_string()
        } else {
            "error".to_owned()
        };
        Self { code, message: format!("{error:#}") }
    }

    pub fn exit(&self) -> Exit {
        match (self.code.parse(), self.code.as_str()) {
            (Ok(ErrorCode::InvalidArgument | ErrorCode::LimitExceeded), _) => Exit::BadInput,
            (Ok(ErrorCode::NotFound), _) => Exit::NotFound,
            (Ok(ErrorCode::Conflict), _) => Exit::Conflict,
            (_, Self::TIMED_OUT) => Exit::TimedOut,
            (_, Self::CANCELED) => Exit::Canceled,
            (_, Self::PAUSED) => Exit::Paused,
            _ => Exit::Failed,
        }
    }
}

/// `error` with its causes, for a screen that goes on after it.
pub fn explain(error: downbeat_api::Error) -> String {
    format!("{:#}", anyhow::Error::from(error))
}

/// Shows the error that ended a command, and returns the code to exit with.
pub fn report(error: &anyhow::Error, as_json: bool) -> Exit {
    if error.is::<OutputClosed>() {
        return Exit::Done;
    }
    let refusal = Refusal::of(error);
    let body = ErrorBody::new(&refusal.code, &refusal.message);
    if !as_json || terminal::print_json(&body).is_err() {
        terminal::print_stderr(format!(
            "{} {}",
            paint::red("error:"),
            clean::text(&refusal.message)
        ));
    }
    refusal.exit()
}
