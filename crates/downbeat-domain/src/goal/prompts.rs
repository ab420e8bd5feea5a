//! What an agent is told in a goal's later rounds.

use super::{CheckResult, Goal, RoundEnd};

/// How much is kept of the start of a check's output, where a compiler puts the first error.
const HEAD_BYTES: usize = 3000;
/// How much is kept of its end, where a test runner puts its summary.
const TAIL_BYTES: usize = 7000;
/// How much of the error of an earlier turn an agent is told.
const ERROR_BYTES: usize = 500;

impl Goal {
    /// The prompt of its next round. It never repeats the task, which the agent may have acted on.
    ///
    /// An agent that `is_shell` would run the text, so it gets every line as a comment.
    pub(super) fn round_prompt(&self, is_shell: bool) -> String {
        let mut parts = Vec::from_iter(self.what_happened());
        match (&self.spec.until, &self.checked) {
            (Some(command), Some(checked)) => {
                parts.push(failure(command, checked));
                if !self.spec.protect.is_empty() {
                    let patterns = self.spec.protect.join(", ");
                    parts.push(format!("These paths must stay as they began: {patterns}"));
                }
                let round = self.rounds.saturating_add(1);
                parts.push(format!(
                    "This is round {round}. Fix the cause; the check runs again when you finish."
                ));
            }
            _ => parts.push("Carry on with the task.".to_owned()),
        }
        let text = parts.join("\n\n");
        if is_shell { text.split('\n').map(|line| format!("# {line}\n")).collect() } else { text }
    }

    fn what_happened(&self) -> Option<String> {
        let cause = match &self.last_end {
            RoundEnd::Finished => return None,
            RoundEnd::Stopped | RoundEnd::Resumed => {
                "Your last turn was stopped before it had finished, and the work is now resumed"
                    .to_owned()
            }
            RoundEnd::Limited(_) | RoundEnd::LimitReset => {
                "Your last turn was cut short by a usage limit, and the work is now resumed"
                    .to_owned()
            }
            RoundEnd::HandedOff => {
                "The agent before you was stopped by its usage limit, and you take over its task"
                    .to_owned()
            }
            RoundEnd::CutOff(_) => {
                "Your last turn was interrupted: its process was lost, as at a reboot".to_owned()
            }
            RoundEnd::Faltered(failure) | RoundEnd::Fatal(failure) => {
                let mut error = failure.message.clone();
                crate::text::cut(&mut error, ERROR_BYTES);
                format!("Your last turn ended early ({error})")
            }
        };
        Some(format!("{cause}. Look at what is already done before you repeat any step."))
    }
}

fn failure(command: &str, checked: &CheckResult) -> String {
    let Some(failure) = checked.failure.as_ref().filter(|_| checked.violations.is_empty()) else {
        let paths: String = checked.violations.iter().map(|path| format!("\n- {path}")).collect();
        return format!(
            "The goal is not met: these protected paths have changed. Put them back as they were, \
             and delete those that are new:{paths}\n\nThen the check `{command}` must pass."
        );
    };
    let failed = format!("The goal is not met: the check `{command}` failed ({failure}).");
    match checked.output.as_str() {
        "" => format!("{failed} It printed nothing."),
        output => format!("{failed}\n\n<check-output>\n{output}\n</check-output>"),
    }
}

/// The start and the end of `output`, without colours and other control characters.
pub(crate) fn excerpt(output: &str) -> String {
    let plain = without_controls(output);
    let plain = plain.trim_end();
    if plain.len() <= HEAD_BYTES + TAIL_BYTES {
        return plain.to_owned();
    }
    let head = &plain[..plain.floor_char_boundary(HEAD_BYTES)];
    let tail = &plain[plain.ceil_char_boundary(plain.len() - TAIL_BYTES)..];
    format!("{head}\n[The middle of the output is left out.]\n{tail}")
}

fn without_controls(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            // A colour is `ESC [`, then digits and signs, and then one letter.
            '\u{1b}' if characters.next_if_eq(&'[').is_some() => {
                while characters.next_if(|it| (' '..='?').contains(it)).is_some() {}
                characters.next_if(|it| ('@'..='~').contains(it));
            }
            '\r' if characters.peek() != Some(&'\n') => plain.push('\n'),
            '\n' | '\t' => plain.push(character),
            _ if character.is_control() => {}
            _ => plain.push(character),
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_excerpt_is_plain_and_keeps_both_ends() {
        assert_eq!(excerpt("\u{1b}[1;31merror\u{1b}[0m\0: x\r\n50%\r99%\n"), "error: x\n50%\n99%");
        let cut = excerpt(&format!("first{}last", "é".repeat(50_000)));
        assert!(cut.starts_with("first") && cut.ends_with("last"));
        assert!(cut.len() < HEAD_BYTES + TAIL_BYTES + 100);
    }
}
