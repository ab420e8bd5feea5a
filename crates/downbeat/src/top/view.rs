//! Drawing the board: totals, a row for each session, the selected one's question, and the keys.

use std::time::Instant;

use downbeat_domain::SessionView;

use super::board::{Board, is_at_work};
use crate::display::{join_with_dots, question, sessions, units};
use crate::follow::RECONNECTING;
use crate::terminal::{Size, Table, clean, cut, paint, wrap};

const KEYS: &str = "↑↓ select · Tab answer · Enter open · x stop · Ctrl-N new · q quit";
/// The rows that the list keeps, however long a question is.
const LIST_ROWS: usize = 5;
const PARENT_WIDTH: usize = 10;
/// The columns that a narrow screen does without, each after the width that it needs.
const SPARE_COLUMNS: [(usize, usize); 5] = [(105, 2), (90, 6), (70, 5), (60, 4), (50, 3)];

pub fn rows(board: &mut Board, size: Size, is_reconnecting: bool, now: Instant) -> Vec<String> {
    let mut footer = wrap(&footer(board, is_reconnecting, now), size.width);
    footer.truncate((size.height / 3).max(1));
    let room = size.height.saturating_sub(footer.len() + 2);
    let question = board.panel.rows(size, room.saturating_sub(LIST_ROWS.min(room / 4) + 1), now);
    let mut rows = vec![totals(board), String::new()];
    rows.extend(list(board, room.saturating_sub(question.len() + 2), size.width));
    let gap = (!question.is_empty()).then(String::new);
    let bottom: Vec<_> = question.into_iter().chain(gap).chain(footer).collect();
    rows.resize(size.height.saturating_sub(bottom.len()), String::new());
    [rows, bottom].concat()
}

fn totals(board: &Board) -> String {
    let asking = board.sessions.iter().filter(|it| board.question_of(it).is_some()).count();
    let working =
        board.sessions.iter().filter(|it| is_at_work(it) && board.question_of(it).is_none());
    let counts = [
        Some(asking).filter(|&it| it > 0).map(|it| paint::yellow(format!("{it} waiting for you"))),
        Some(working.count()).filter(|&it| it > 0).map(|it| paint::cyan(format!("{it} working"))),
        Some(paint::dim(units::count(board.sessions.len(), "session"))),
    ];
    format!("  {}  {}", paint::bold("downbeat top"), join_with_dots(counts.into_iter().flatten()))
}

/// The headings, and as many sessions as make `height` rows with them.
fn list(board: &mut Board, height: usize, width: usize) -> Vec<String> {
    let Some(selected) = board.position() else {
        return vec![paint::dim("  no sessions yet; Ctrl-N begins one")];
    };
    let shown = height.saturating_sub(1).max(1);
    let last_start = board.sessions.len().saturating_sub(shown);
    board.scroll =
        board.scroll.min(last_start).clamp((selected + 1).saturating_sub(shown), selected);
    let rows = board.sessions.iter().skip(board.scroll).take(shown).map(|session| {
        let mut cells = row(board, session);
        // What it is doing gets the rest.
        for (column, share) in [(0, 4), (1, 6), (3, 9)] {
            cells[column] = cut(&cells[column], (width / share).max(8));
        }
        SPARE_COLUMNS
            .iter()
            .filter(|(needed, _)| width < *needed)
            .for_each(|it| cells[it.1].clear());
        cells
    });
    let headings = ["SESSION", "STATUS", "PENDING", "AGENT", "TIME", "COST", "CHANGES", "DOING"];
    let table = Table::new(headings, rows).render(Some(width.saturating_sub(2)));
    let mark = |(at, row)| match at + board.scroll == selected + 1 {
        true => format!("{} {row}", paint::cyan("❯")),
        false => format!("  {row}"),
    };
    table.lines().enumerate().map(mark).collect()
}

fn row(board: &Board, session: &SessionView) -> [String; 8] {
    let parent = board.sessions.iter().find(|it| Some(&it.id) == session.parent.as_ref());
    let branch = parent.map(|parent| cut(&clean::line(parent.name.as_str()), PARENT_WIDTH) + "/");
    let [name, status, pending, agent, _, time, cost, changes, .., task] =
        sessions::row(session, &branch.unwrap_or_default());
    let doing = match board.question_of(session) {
        Some(asked) => paint::yellow(question::subject(&asked.asked)),
        None => board.doing.get(&session.id).cloned().unwrap_or_else(|| paint::dim(task)),
    };
    [name, status, pending, agent, time, cost, changes, doing]
}

fn footer(board: &Board, is_reconnecting: bool, now: Instant) -> String {
    let text = match (&board.stopping, &board.notice) {
        (Some(stop), _) => {
            let verb = if stop.session.stopping { "Kill" } else { "Stop" };
            let keys = if stop.stillness.is_still(now) {
                "Enter does, any other key does not"
            } else {
                ""
            };
            format!("{verb} {}? {keys}", clean::line(stop.session.name.as_str()))
        }
        (None, Some(notice)) => clean::text(notice),
        (None, None) if is_reconnecting => RECONNECTING.to_owned(),
        (None, None) => return paint::dim(format!("  {KEYS}")),
    };
    paint::yellow(format!("  {text}"))
}
