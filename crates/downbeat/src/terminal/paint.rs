//! The few colours in use.

use std::fmt::Display;

use anstyle::{AnsiColor, Style};

pub fn bold(text: impl Display) -> String {
    styled(Style::new().bold(), text)
}

pub fn dim(text: impl Display) -> String {
    styled(Style::new().dimmed(), text)
}

pub fn red(text: impl Display) -> String {
    styled(AnsiColor::Red.on_default(), text)
}

pub fn green(text: impl Display) -> String {
    styled(AnsiColor::Green.on_default(), text)
}

pub fn yellow(text: impl Display) -> String {
    styled(AnsiColor::Yellow.on_default(), text)
}

pub fn cyan(text: impl Display) -> String {
    styled(AnsiColor::Cyan.on_default(), text)
}

fn styled(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}
