//! Columns that line up, and that fit the terminal.

use std::fmt;

use console::{Alignment, measure_text_width, pad_str};

use super::{Stream, paint};

const GAP: &str = "  ";
/// No column is squeezed below this.
const MIN_WIDTH: usize = 20;

/// Rows of painted cells. A column that is empty all the way down is left out.
pub struct Table<const COLUMNS: usize> {
    headings: [&'static str; COLUMNS],
    rows: Vec<[String; COLUMNS]>,
}

impl<const COLUMNS: usize> Table<COLUMNS> {
    pub fn new(
        headings: [&'static str; COLUMNS],
        rows: impl IntoIterator<Item = [String; COLUMNS]>,
    ) -> Self {
        Self { headings, rows: rows.into_iter().collect() }
    }

    fn widths(&self, room: Option<usize>) -> [usize; COLUMNS] {
        let mut widths = std::array::from_fn(|column| {
            let widest = self.rows.iter().map(|row| measure_text_width(&row[column])).max();
            widest.filter(|&width| width > 0).map_or(0, |w| w.max(self.headings[column].len()))
        });
        let taken: usize = widths.iter().filter(|&&w| w > 0).map(|w| w + GAP.len()).sum();
        let excess = room.map_or(0, |room| taken.saturating_sub(room + GAP.len()));
        // The first column names the row, so only the others shrink.
        for _ in 0..excess {
            match widths.iter_mut().skip(1).max() {
                Some(widest) if *widest > MIN_WIDTH => *widest -= 1,
                _ => break,
            }
        }
        widths
    }

    /// Its lines, squeezed into `room` columns as far as that goes.
    pub fn render(&self, room: Option<usize>) -> String {
        let widths = self.widths(room);
        let line = |cells: &[String; COLUMNS]| {
            let shown = cells.iter().zip(widths).filter(|(_, width)| *width > 0);
            let fitted = shown.map(|(cell, width)| match measure_text_width(cell) > width {
                true => console::truncate_str(cell, width, "…"),
                false => pad_str(cell, width, Alignment::Left, None),
            });
            fitted.collect::<Vec<_>>().join(GAP).trim_end().to_owned()
        };
        let has_headings = self.headings.iter().any(|heading| !heading.is_empty());
        let headings = has_headings.then(|| self.headings.map(paint::dim));
        headings.iter().chain(&self.rows).map(line).collect::<Vec<_>>().join("\n")
    }
}

impl<const COLUMNS: usize> fmt::Display for Table<COLUMNS> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(Stream::Out.width()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_and_the_widest_gives_way() {
        let rows = [
            [paint::red("日本"), String::new(), "x".repeat(40)],
            ["abcde".to_owned(), String::new(), "y".to_owned()],
        ];
        let table = Table::new(["NAME", "COST", "FOLDER"], rows).render(Some(30));
        let expected = format!("NAME   FOLDER\n日本   {}…\nabcde  y", "x".repeat(22));
        assert_eq!(console::strip_ansi_codes(&table), expected);
    }
}
