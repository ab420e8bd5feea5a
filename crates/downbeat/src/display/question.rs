//! A question with exactly what it asks for, and what became of it.

use std::time::Duration;

use downbeat_domain::{
    Action, Decider, Diff, Interaction, InteractionKind, InteractionRequest, InteractionStatus,
    ToolCall,
};
use serde_json::Value;
use similar::TextDiff;

use super::{form, quoted, tool_label};
use crate::terminal::{clean, cut, paint};

const TASK_WIDTH: usize = 40;

/// After this long a diff is no longer the shortest one, though it is still right.
pub const DIFF_TIMEOUT: Duration = Duration::from_millis(500);

/// What `asker` asks. Nothing is cut, and no control character is hidden.
pub fn asked(asker: &str, question: &InteractionRequest) -> String {
    let details = match question.form() {
        Some(fields) => form::fields(&fields),
        None => question.tool.as_deref().map(details).unwrap_or_default(),
    };
    details.iter().fold(heading(asker, question), |text, line| text + "\n  " + line)
}

/// A child as the asker of a question. Its name may be a bare id, so its `task` follows.
pub fn child(name: &str, task: &str) -> String {
    format!("{name} ({})", cut(&clean::line(task), TASK_WIDTH))
}

/// The first line of what `asker` asks.
pub fn heading(asker: &str, question: &InteractionRequest) -> String {
    let tool = question.tool.as_deref();
    let title = clean::line(&question.title);
    let what = match question.kind {
        InteractionKind::Approval if tool.is_some_and(|tool| tool.command.is_some()) => {
            "wants to run".to_owned()
        }
        InteractionKind::Approval => format!("asks permission: {title}"),
        InteractionKind::Plan => format!("has a plan: {title}"),
        _ => format!("asks: {}", clean::exact(&question.title)),
    };
    format!("{} {} {what}", paint::yellow("?"), paint::bold(clean::line(asker)))
}

/// The command that answers `question` from any shell.
pub fn how_to_answer(question: &Interaction) -> String {
    let asked = &question.asked;
    let words = [(Action::Approve, "allow"), (Action::Deny, "deny")].into_iter();
    let plain: Vec<_> =
        words.filter_map(|(action, word)| Some((asked.answer_for(action)?, word))).collect();
    let others = asked.options.iter().map(|option| &option.id);
    let others =
        others.filter(|id| plain.iter().all(|(plain, _)| plain.option.as_ref() != Some(id)));
    let choices =
        plain.iter().map(|(_, word)| (*word).to_owned()).chain(others.map(|id| quoted(id)));
    let choices = match (asked.kind, asked.form()) {
        (_, Some(fields)) => format!("{}  # or: deny", form::flags(&fields)),
        (InteractionKind::Question, _) if asked.options.is_empty() => "TEXT".to_owned(),
        _ => choices.collect::<Vec<_>>().join("|"),
    };
    format!("  {} downbeat answer {} {choices}", paint::dim("answer with:"), question.id)
}

/// What became of `question`, and who decided.
pub fn decision(question: &Interaction) -> String {
    let answer = question.answer.as_ref();
    let is_form = question.asked.schema.is_some();
    let verdict = match (question.status, answer.and_then(|answer| answer.action)) {
        (InteractionStatus::Pending, _) => paint::yellow("waits for an answer"),
        (InteractionStatus::Superseded, _) => paint::dim("withdrawn"),
        (InteractionStatus::Answered, Some(Action::Approve)) if is_form => {
            let values = answer.map(form::values).unwrap_or_default();
            format!("{} {values}", paint::green("answered")).trim_end().to_owned()
        }
        (InteractionStatus::Answered, Some(Action::Deny)) if is_form => paint::red("declined"),
        (InteractionStatus::Answered, Some(Action::Approve)) => paint::green("allowed"),
        (InteractionStatus::Answered, Some(Action::Deny)) => paint::red("denied"),
        (InteractionStatus::Answered, None) => {
            let option = answer.and_then(|answer| answer.option.as_deref()).unwrap_or_default();
            format!("answered {}", clean::line(option)).trim_end().to_owned()
        }
        (status, _) => status.to_string(),
    };
    let reason = match &question.decided {
        Some(Decider::Rule { rule }) => format!(" by the rule {}", clean::line(rule)),
        Some(Decider::Policy { policy }) => format!(" by --approve {policy}"),
        Some(Decider::QuestionPolicy) => " by --questions decline".to_owned(),
        Some(Decider::Consult) => " because a consult may only read".to_owned(),
        _ => String::new(),
    };
    format!("{verdict}{}", paint::dim(reason))
}

/// Whether the policy allowed it. The person chose not to be asked, so it is not shown.
pub fn was_allowed_by_policy(closed: &Interaction) -> bool {
    let action = closed.answer.as_ref().and_then(|answer| answer.action);
    action == Some(Action::Approve) && matches!(closed.decided, Some(Decider::Policy { .. }))
}

/// What `question` is about, on one line.
pub fn subject(question: &InteractionRequest) -> String {
    let with_command = question.tool.as_deref().filter(|tool| tool.command.is_some());
    with_command.map_or_else(|| clean::line(&question.title), tool_label)
}

fn details(tool: &ToolCall) -> Vec<String> {
    let mut lines: Vec<_> = tool.diffs.iter().flat_map(diff).collect();
    if let Some(command) = &tool.command {
        let margins = std::iter::once("$").chain(std::iter::repeat(">"));
        let line = |(margin, line)| format!("{} {}", paint::dim(margin), paint::bold(line));
        lines.extend(margins.zip(clean::exact(command.trim_end()).lines()).map(line));
    }
    if lines.is_empty() {
        lines.extend(tool.paths.iter().map(|path| clean::exact(path)));
        lines.extend(tool.input.iter().flat_map(input));
    }
    lines
}

fn input(input: &Value) -> Vec<String> {
    let shown = |value: &Value| match value {
        Value::String(text) => clean::exact(text),
        other => clean::exact(&other.to_string()),
    };
    let text = match input {
        Value::Object(fields) => fields.iter().fold(String::new(), |text, (name, value)| {
            format!("{text}{} {}\n", paint::dim(clean::line(name) + ":"), shown(value))
        }),
        other => shown(other),
    };
    text.lines().map(str::to_owned).collect()
}

/// `diff` in the unified format.
pub fn unified(diff: &Diff) -> String {
    let old = diff.old_text.as_deref().unwrap_or_default();
    let changes =
        TextDiff::configure().timeout(DIFF_TIMEOUT).diff_lines(old, diff.new_text.as_str());
    let before = if diff.old_text.is_some() { &diff.path } else { "/dev/null" };
    // Most edits are of a fragment, so a missing newline is news only if that is what changes.
    let ends_differently = !old.is_empty()
        && !diff.new_text.is_empty()
        && old.ends_with('\n') != diff.new_text.ends_with('\n');
    let mut unified = changes.unified_diff();
    unified.missing_newline_hint(ends_differently).header(before, &diff.path).to_string()
}

fn diff(diff: &Diff) -> Vec<String> {
    let is_new = if diff.old_text.is_none() { " (new file)" } else { "" };
    let heading = format!("{}{is_new}", paint::bold(clean::exact(&diff.path)));
    let painted = |line: String| match line.chars().next() {
        Some('@') => paint::cyan(line),
        Some('-') => paint::red(line),
        Some('+') => paint::green(line),
        _ => line,
    };
    let unified = unified(diff);
    // A carriage return stays, or a change of line endings would show as equal lines.
    let hunks = unified.split_terminator('\n').skip_while(|line| !line.starts_with('@'));
    [heading].into_iter().chain(hunks.map(clean::exact).map(painted)).collect()
}

#[cfg(test)]
mod tests {
    use downbeat_domain::RequestId;

    use super::*;

    fn shown(tool: ToolCall) -> String {
        let mut request =
            InteractionRequest::new(RequestId::labeled("r", 1), InteractionKind::Approval, "Do");
        request.tool = Some(Box::new(tool));
        console::strip_ansi_codes(&asked("api", &request)).into_owned()
    }

    #[test]
    fn every_line_of_a_command_shows() {
        let mut tool = ToolCall::default();
        tool.command = Some("ls\nrm -r x\r\x1b[2K".into());
        assert_eq!(shown(tool), "? api wants to run\n  $ ls\n  > rm -r x\\r\\u{1b}[2K");
    }

    #[test]
    fn an_edit_shows_as_a_diff() {
        let mut tool = ToolCall::default();
        tool.diffs = vec![Diff::new("a.txt".into(), Some("a\nb\n".into()), "a\nc\n".into())];
        let expected = "? api asks permission: Do\n  a.txt\n  @@ -1,2 +1,2 @@\n   a\n  -b\n  +c";
        assert_eq!(shown(tool), expected);
    }
}
