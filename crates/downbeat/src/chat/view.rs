//! The live area: what is going on, the question, the editor and the status line.

use std::time::Instant;

use downbeat_domain::{AgentOption, GoalStatus, Policy, TurnView};

use super::state::Chat;
use crate::display::{self, changes, join_with_dots, units};
use crate::follow::RECONNECTING;
use crate::terminal::{Size, clean, cut, paint, wrap};

const EDITOR_ROWS: usize = 10;
const MENU_ROWS: usize = 8;
const QUEUE_ROWS: usize = 4;
const SETTING_WIDTH: usize = 24;
/// How much shows of a paragraph or a table that is still being written.
const UNSETTLED_ROWS: usize = 16;

pub fn rows(chat: &mut Chat, size: Size, is_reconnecting: bool, now: Instant) -> Vec<String> {
    let rule = paint::dim("─".repeat(size.width));
    let mut bottom = waiting(chat);
    bottom.push(rule.clone());
    bottom.extend(editor(chat, size));
    bottom.push(rule);
    match (&chat.hint, chat.has_menu()) {
        _ if is_reconnecting => bottom.push(paint::yellow(format!("  {RECONNECTING}"))),
        (_, true) => bottom.extend(menu(chat, MENU_ROWS.min(size.height / 3).max(1))),
        (Some(hint), _) => {
            bottom.extend(wrap(&paint::yellow(display::indented("  ", hint)), size.width))
        }
        (None, false) => bottom.extend(status(chat, size.width)),
    }

    let question = chat.panel.rows(size, size.height.saturating_sub(bottom.len() + 1), now);
    if let (Some(transcript), Some(question)) = (&mut chat.transcript, chat.panel.question())
        && chat.panel.is_cut()
    {
        transcript.spell_out(question, &mut chat.output);
    }
    let mut rows = chat.output.unsettled();
    rows.drain(..rows.len().saturating_sub(UNSETTLED_ROWS));
    rows.push(String::new());
    rows.extend(activity(chat));
    [rows, question, bottom].concat()
}

fn activity(chat: &Chat) -> Vec<String> {
    let goal = chat.session.as_ref().and_then(|session| session.goal.as_ref());
    let goal = goal.filter(|goal| goal.status == GoalStatus::Active && goal.has_rounds());
    let turn = chat.transcript.iter().flat_map(|transcript| transcript.activity());
    let commands = chat.running.iter().map(|it| format!("{} {it}", paint::cyan("▸")));
    goal.map(display::goal::line).into_iter().chain(commands).chain(turn).collect()
}

/// The prompts that are queued, on their way, or have come back.
fn waiting(chat: &Chat) -> Vec<String> {
    let row = |label: String, text: &str| format!("  {label} {}", paint::dim(clean::line(text)));
    let queued = |turn: &TurnView| {
        let number = turn.number.unwrap_or_default();
        let label = match turn.paused {
            true => paint::yellow(format!("paused #{number}")),
            false => paint::cyan(format!("queued #{number}")),
        };
        row(label, &turn.prompt)
    };
    let mut rows: Vec<_> = chat.queue.iter().take(QUEUE_ROWS).map(queued).collect();
    if let more @ 1.. = chat.queue.len() - rows.len() {
        rows.push(paint::dim(format!("  and {more} more")));
    }
    if chat.queue.iter().any(|turn| turn.paused) {
        rows.push(paint::dim("  /resume runs what is paused, and /drop removes the last"));
    }
    rows.extend(chat.outbox.waiting().take(QUEUE_ROWS).map(|it| row(paint::dim("sending"), it)));
    let returned = chat.outbox.returned.iter().take(QUEUE_ROWS);
    rows.extend(returned.map(|text| row(paint::red("not sent"), text)));
    rows
}

fn editor(chat: &Chat, size: Size) -> Vec<String> {
    let (editor, has_focus) = (&chat.composer.editor, !chat.panel.has_focus());
    let height = EDITOR_ROWS.min(size.height / 3);
    let mut rows = editor.rows(size.width.saturating_sub(2), height, has_focus);
    if let Some(first) = rows.first_mut().filter(|_| editor.is_empty() && has_focus) {
        *first += &paint::dim(match chat.is_working() {
            true => "Enter queues · Ctrl-S steers · Esc stops · Ctrl-D leaves it running",
            false if chat.has_plan() => "/implement carries out the plan, or say what to change",
            false => "Type a prompt, / for commands, or @ for files",
        });
    }
    let sign = if has_focus { paint::cyan("›") } else { paint::dim("›") };
    let margins = std::iter::once(sign).chain(std::iter::repeat(" ".to_owned()));
    margins.zip(rows).map(|(margin, row)| format!("{margin} {row}")).collect()
}

fn menu(chat: &Chat, height: usize) -> Vec<String> {
    let (menu, selected) = (&chat.composer.menu, chat.composer.selected);
    let shown = menu.iter().enumerate().skip((selected + 1).saturating_sub(height)).take(height);
    let width = shown.clone().map(|(_, it)| console::measure_text_width(&it.word)).max();
    let rows = shown.map(|(at, suggestion)| {
        let word = clean::exact(&suggestion.word);
        let word = console::pad_str(&word, width.unwrap_or(0), console::Alignment::Left, None);
        let word =
            if at == selected { paint::cyan(format!("❯ {word}")) } else { format!("  {word}") };
        format!("{word}  {}", paint::dim(&suggestion.detail))
    });
    rows.collect()
}

/// The settings on the left and the figures on the right, or on a second row if they do not fit.
fn status(chat: &Chat, width: usize) -> Vec<String> {
    let usage = chat.session.as_ref().map(|session| session.usage.clone()).unwrap_or_default();
    let figures = [units::context(&usage), units::cost(&usage), changes::summary(chat.changes)];
    let (left, right) = (format!("  {}", settings(chat)), paint::dim(join_with_dots(figures)));
    let [left_width, right_width] = [&left, &right].map(|it| console::measure_text_width(it));
    match width.checked_sub(left_width + right_width) {
        _ if right_width == 0 => vec![left],
        Some(gap @ 2..) => vec![format!("{left}{}{right}", " ".repeat(gap))],
        _ => vec![left, format!("  {right}")],
    }
}

fn settings(chat: &Chat) -> String {
    let (session, offer, next) = (chat.session.as_ref(), &chat.options, &chat.outbox.next);
    // Many values are `default`, so each is followed by the `noun` that it is for.
    let setting = |next: Option<&String>, now: Option<&String>, noun: &str| {
        let text = cut(&clean::line(next.or(now)?), SETTING_WIDTH) + noun;
        let is_pending = session.is_some() && next.is_some() && next != now;
        Some(if is_pending { paint::yellow(text + " (next)") } else { paint::dim(text) })
    };
    let is_default = next.model.as_ref().or(offer.model.as_ref()).is_some_and(|it| it == "default");
    let effort = AgentOption::find(&offer.options, AgentOption::EFFORT).map(|it| &it.value);
    let policy = |policy: Policy| format!("approve {policy}");
    let approve = session.map(|session| session.approve).filter(|it| *it != Policy::Ask);
    let others = next.options.iter().filter(|(id, _)| *id != AgentOption::EFFORT);
    let parts = [
        chat.name.as_ref().map(|name| paint::cyan(cut(&clean::line(name.as_str()), SETTING_WIDTH))),
        setting(None, session.map(|session| &session.agent).or(next.agent.as_ref()), ""),
        setting(next.model.as_ref(), offer.model.as_ref(), if is_default { " model" } else { "" }),
        setting(next.options.get(AgentOption::EFFORT), effort, " effort"),
        setting(next.mode.as_ref(), chat.mode(), " mode"),
        setting(next.approve.map(policy).as_ref(), approve.map(policy).as_ref(), ""),
        setting(next.goal.as_ref().map(|_| "goal".to_owned()).as_ref(), None, ""),
    ];
    let others = others.map(|(id, value)| setting(Some(&format!("{id}={value}")), None, ""));
    parts.into_iter().chain(others).flatten().collect::<Vec<_>>().join(&paint::dim(" · "))
}
