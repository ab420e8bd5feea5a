//! Prompts for the scripted agent, and what must come of each.

use fastrand::Rng;
use serde::Serialize;

use crate::pick;

/// The variable that names the prompt of a command, in its environment.
pub const COMMAND_MARK: &str = "TORTURE_PROMPT";
/// The folder in which an agent notes each script that it has followed to its ending.
pub const FINISHED: &str = "finished";

#[derive(Debug, Clone, Serialize)]
pub struct Script {
    /// Unique in a round. It is also the prompt's request id.
    pub name: String,
    pub steps: Vec<Step>,
    pub ending: Ending,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub enum Step {
    Stream { chunks: u32, pause_millis: u32 },
    Flood { kib: usize },
    Ask,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub enum Ending {
    Complete,
    Error,
    Exit,
    /// It waits for a cancel.
    Hang,
    /// It ignores a cancel, and has to be killed.
    Deaf,
    /// It waits for a command that has left its process group, and that a cancel must kill.
    Command,
}

impl Script {
    pub fn random(name: String, rng: &mut Rng) -> Self {
        let step = |rng: &mut Rng| match rng.u8(..20) {
            0 => Step::Flood { kib: rng.usize(1..200) },
            1..8 => Step::Ask,
            _ => Step::Stream { chunks: rng.u32(1..30), pause_millis: *pick(rng, &[0, 5, 30]) },
        };
        let steps = (0..rng.u8(..4)).map(|_| step(rng)).collect();
        let ending = match rng.u8(..20) {
            0 => Ending::Error,
            1 => Ending::Exit,
            2 => Ending::Hang,
            3 => Ending::Deaf,
            4 | 5 => Ending::Command,
            _ => Ending::Complete,
        };
        Self { name, steps, ending }
    }

    /// One that only says its name.
    pub fn plain(name: String) -> Self {
        Self { name, steps: Vec::new(), ending: Ending::Complete }
    }

    pub fn needs_cancel(&self) -> bool {
        matches!(self.ending, Ending::Hang | Ending::Deaf | Ending::Command)
    }

    pub fn prompt(&self) -> String {
        let name = &self.name;
        let steps = self.steps.iter().enumerate().map(|(index, step)| match step {
            Step::Stream { chunks, pause_millis } => format!("[[stream {chunks} {pause_millis}]]"),
            Step::Flood { kib } => format!("[[flood {kib}K]]"),
            Step::Ask => format!("[[ask {}]]", self.question(index)),
        });
        let ending = match self.ending {
            Ending::Complete => "",
            Ending::Error => "[[error as planned]]",
            Ending::Exit => "[[exit 3]]",
            Ending::Hang => "[[hang]]",
            Ending::Deaf => "[[on-cancel ignore]][[hang]]",
            Ending::Command => &format!("[[run {COMMAND_MARK}={name} setsid --wait sleep 1d]]"),
        };
        let steps: String = steps.collect();
        format!("[[say {name}:]]{steps}[[touch {FINISHED}/{name}]]{ending}")
    }

    /// All that the agent says, given the answer that it got to each question.
    pub fn output<'a>(&self, answer_to: impl Fn(&str) -> Option<&'a str>) -> String {
        let steps = self.steps.iter().enumerate().map_while(|(index, step)| match *step {
            Step::Stream { chunks, .. } => Some((0..chunks).map(|n| format!("{n} ")).collect()),
            Step::Flood { kib } => Some("x".repeat(kib << 10)),
            Step::Ask => {
                let question = self.question(index);
                answer_to(&question).map(|choice| format!("{question}: {choice}\n"))
            }
        });
        format!("{}:{}", self.name, steps.collect::<String>())
    }

    fn question(&self, step: usize) -> String {
        format!("{}-q{step}", self.name)
    }
}
