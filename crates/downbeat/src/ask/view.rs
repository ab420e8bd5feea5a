//! Drawing the question.

use std::time::Instant;

use super::Panel;
use super::card::{Card, Stage};
use super::filling::Filling;
use crate::display::{self, form, join_with_dots, question, units};
use crate::terminal::{Editor, Size, paint, wrap};

const MARGIN: usize = 2;
const FIELD_ROWS: usize = 4;
const LISTED_CHOICES: usize = 8;

impl Panel {
    /// The question on a screen of `size`, in at most `room` rows.
    pub fn rows(&mut self, size: Size, room: usize, now: Instant) -> Vec<String> {
        let is_resized = std::mem::replace(&mut self.size, size) != size;
        let Some(card) = &mut self.card else { return Vec::new() };
        let width = size.width.saturating_sub(MARGIN);
        if is_resized || card.body.is_empty() {
            card.body = wrap(&question::asked(&card.asker, &card.question.asked), width);
        }
        let mut controls = card.controls(width);
        controls.extend(card.problem.iter().flat_map(|it| wrap(&display::notice(it), width)));
        // The heading, a row of what it asks, the note that there is more, and the hint.
        card.fits = controls.len() + card.body.len().min(3) < room;
        if is_resized || !card.fits {
            card.stillness.moved();
            if matches!(card.stage, Stage::Choosing(_)) && !card.is_sending {
                card.stage = Stage::Shown;
                controls = card.controls(width);
            }
        }
        let more = (self.more > 0).then(|| paint::dim(format!("{} more to come", self.more)));
        controls.push(join_with_dots([card.hint(now), more.unwrap_or_default()]));
        let mut rows = card.window(room.saturating_sub(controls.len()));
        rows.extend((rows.len() + controls.len() < room).then(String::new));
        rows.append(&mut controls);
        let bar = if card.has_focus() { paint::cyan("┃") } else { paint::yellow("│") };
        rows.iter().map(|row| format!("{bar} {row}")).collect()
    }

    /// Whether only a part of the question shows.
    pub fn is_cut(&self) -> bool {
        self.card.as_ref().is_some_and(|card| card.page + 1 < card.body.len())
    }
}

impl Card {
    /// The heading, and as much of the rest as fits.
    fn window(&mut self, room: usize) -> Vec<String> {
        self.page = self.body.len();
        if let Stage::Filling(_) = self.stage {
            let heading = question::heading(&self.asker, &self.question.asked);
            let width = self.body.iter().map(|row| console::measure_text_width(row)).max();
            return wrap(&heading, width.unwrap_or(1)).into_iter().take(room.max(1)).collect();
        }
        let [heading, rest @ ..] = &self.body[..] else { return Vec::new() };
        if self.body.len() <= room.max(2) {
            return self.body.clone();
        }
        self.page = room.saturating_sub(2).max(1);
        self.scroll = self.scroll.min(rest.len() - self.page);
        let end = self.scroll + self.page;
        let left_out = |count, text| match count {
            0 => String::new(),
            count => format!("{} {text}", units::count(count, "more line")),
        };
        let note = join_with_dots([
            left_out(self.scroll, "above (PgUp)"),
            left_out(rest.len() - end, "below (PgDn)"),
        ]);
        [std::slice::from_ref(heading), &rest[self.scroll..end], &[paint::yellow(note)]].concat()
    }

    fn controls(&self, width: usize) -> Vec<String> {
        let labels = || self.choices.iter().map(|choice| choice.label.clone()).collect();
        match &self.stage {
            Stage::Shown => list(labels(), None, width),
            Stage::Choosing(at) => list(labels(), *at, width),
            Stage::Writing(choice) => {
                let title = choice.map(|_| paint::bold("What should it do instead?"));
                title.into_iter().chain(field(&self.text, width)).collect()
            }
            Stage::Filling(filling) => form_field(filling, width),
        }
    }

    fn hint(&self, now: Instant) -> String {
        paint::dim(match &self.stage {
            _ if self.is_sending => "sending…",
            _ if self.is_closed => {
                let closed =
                    "Not sent: the question has closed. Enter keeps this text, Esc drops it";
                return paint::yellow(closed);
            }
            Stage::Shown if !self.fits => "the window is too small to answer in",
            Stage::Shown if self.stillness.is_still(now) => return paint::yellow("Tab to answer"),
            Stage::Shown => "waits for you",
            Stage::Choosing(None) => "↑↓ choose · Esc back to the prompt",
            Stage::Choosing(_) => "↑↓ choose · Enter answers · Esc not now",
            Stage::Writing(Some(_)) => "Enter denies, and sends this next · Esc not now",
            Stage::Writing(None) => "Enter answers · Esc not now",
            Stage::Filling(it) if it.takes_text() => "Enter goes on · Esc to decline",
            Stage::Filling(it) if it.takes_several() => {
                "↑↓ choose · Space ticks · Enter goes on · Esc to decline"
            }
            Stage::Filling(_) => "↑↓ choose · Enter goes on · Esc to decline",
        })
    }
}

fn form_field(filling: &Filling, width: usize) -> Vec<String> {
    let (number, count) = filling.place;
    let place = paint::dim(format!("{number}/{count}"));
    let heading = wrap(&format!("{place} {}", form::heading(&filling.field)), width);
    if filling.takes_text() {
        return [heading, field(&filling.editor, width)].concat();
    }
    let label = |(at, choice)| {
        let tick = if filling.ticked.contains(&at) { "[x] " } else { "[ ] " };
        format!("{}{}", if filling.takes_several() { tick } else { "" }, form::choice(choice))
    };
    let labels = filling.field.choices.iter().enumerate().map(label).collect();
    [heading, list(labels, filling.cursor, width)].concat()
}

fn field(editor: &Editor, width: usize) -> Vec<String> {
    let margins = std::iter::once(paint::cyan("›")).chain(std::iter::repeat(" ".to_owned()));
    let rows = editor.rows(width.saturating_sub(MARGIN), FIELD_ROWS, true);
    margins.zip(rows).map(|(margin, row)| format!("{margin} {row}")).collect()
}

fn list(labels: Vec<String>, cursor: Option<usize>, width: usize) -> Vec<String> {
    let first = cursor.map_or(0, |at| (at + 1).saturating_sub(LISTED_CHOICES));
    let below = labels.len().saturating_sub(first + LISTED_CHOICES);
    let row = |(at, label): (usize, String)| match cursor == Some(at) {
        true => wrap(&paint::cyan(format!("❯ {label}")), width),
        false => wrap(&format!("{} {label}", paint::dim("○")), width),
    };
    let listed = labels.into_iter().enumerate().skip(first).take(LISTED_CHOICES).flat_map(row);
    listed.chain((below > 0).then(|| paint::dim(format!("  and {below} more")))).collect()
}
