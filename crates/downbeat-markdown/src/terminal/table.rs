//! Tables: in columns where those fit, and otherwise one row below another.

use anstyle::Style;

use super::line::Wrap;
use super::{BOLD, DIM, Line, PLAIN, Span, prose};
use crate::{Align, Inline};

const BAR: &str = " │ ";
const BAR_COLUMNS: usize = 3;
/// No column is squeezed below this.
const NARROWEST: usize = 8;
/// How much of a heading names a cell, when rows are one below another.
const LABEL_CHARS: usize = 24;

type Row = Vec<Vec<Span>>;

pub(super) fn lines(
    align: &[Align],
    head: &[Vec<Inline>],
    rows: &[Vec<Vec<Inline>>],
    width: usize,
) -> Vec<Line> {
    let styled = |cells: &[Vec<Inline>], style: Style| -> Row {
        cells.iter().map(|cell| prose::spans(cell, style)).collect()
    };
    let head = styled(head, BOLD);
    let rows: Vec<_> = rows.iter().map(|row| styled(row, PLAIN)).collect();
    let Some(widths) = column_widths(align.len(), rows.iter().chain([&head]), width) else {
        return stacked(&head, &rows, width);
    };
    let mut lines = Vec::new();
    if !head.is_empty() {
        lines.extend(in_columns(&head, align, &widths));
        let rules: Vec<_> = widths.iter().map(|&width| "─".repeat(width)).collect();
        lines.push(Line::from(Span::new(rules.join("─┼─"), DIM)));
    }
    lines.extend(rows.iter().flat_map(|row| in_columns(row, align, &widths)));
    lines
}

/// The widest columns give way first. `None` if they would get too narrow to read.
fn column_widths<'a>(
    count: usize,
    rows: impl Iterator<Item = &'a Row>,
    width: usize,
) -> Option<Vec<usize>> {
    let room = width.checked_sub(BAR_COLUMNS * count.saturating_sub(1))?;
    let mut wanted = vec![1; count];
    for row in rows {
        for (wanted, cell) in wanted.iter_mut().zip(row) {
            *wanted =
                Wrap::Never.lines(cell, width).iter().map(Line::width).fold(*wanted, usize::max);
        }
    }
    let capped = |cap: usize| wanted.iter().map(move |&wanted| wanted.min(cap));
    let widest = wanted.iter().copied().fold(0, usize::max).min(room).max(NARROWEST);
    let cap = (NARROWEST..=widest).rfind(|&cap| capped(cap).sum::<usize>() <= room)?;
    Some(capped(cap).collect())
}

fn in_columns(row: &Row, align: &[Align], widths: &[usize]) -> Vec<Line> {
    let wrap = |(cell, &width): (&Vec<Span>, &usize)| Wrap::AtSpacesIfPossible.lines(cell, width);
    let cells: Vec<_> = row.iter().zip(widths).map(wrap).collect();
    let blank = Line::default();
    let line = |place: usize| {
        let mut line = Line::default();
        let mut after = 0;
        for (column, ((cell, width), align)) in cells.iter().zip(widths).zip(align).enumerate() {
            if column > 0 {
                line.push(&" ".repeat(after), PLAIN);
                line.push(BAR, DIM);
            }
            let part = cell.get(place).unwrap_or(&blank);
            let spare = width.saturating_sub(part.width());
            let before = match align {
                Align::Left => 0,
                Align::Center => spare / 2,
                Align::Right => spare,
            };
            line.push(&" ".repeat(before), PLAIN);
            line.append(part);
            after = spare - before;
        }
        line
    };
    (0..cells.iter().map(Vec::len).max().unwrap_or(0)).map(line).collect()
}

fn stacked(head: &Row, rows: &[Row], width: usize) -> Vec<Line> {
    let wrap = |spans: &[Span]| Wrap::AtSpacesIfPossible.lines(spans, width);
    if rows.is_empty() {
        return head.iter().flat_map(|cell| wrap(cell)).collect();
    }
    let label = |cell: &Vec<Span>| {
        let name: String =
            cell.iter().flat_map(|span| span.text.chars()).take(LABEL_CHARS).collect();
        (!name.is_empty()).then(|| Span::new(name + ": ", BOLD))
    };
    let mut lines = Vec::new();
    for row in rows {
        lines.extend((!lines.is_empty()).then(Line::default));
        for (column, cell) in row.iter().enumerate().filter(|(_, cell)| !cell.is_empty()) {
            let label = head.get(column).and_then(label);
            lines.extend(wrap(&Vec::from_iter(label.into_iter().chain(cell.iter().cloned()))));
        }
    }
    lines
}
