//! Keeps the secrets that an agent was given out of its reports.
//!
//! An agent may repeat a secret: in a tool's output, in a command, or in its answer. Every report
//! passes through here before it is spooled or stored.

use downbeat_domain::form::Values;
use downbeat_domain::{MessageUpdate, Report, TurnRef};
use serde_json::Value;

const MASK: &str = "[secret]";
/// Masking anything shorter would garble ordinary text, and so give the secret away.
const SHORTEST_CHARS: usize = 4;
/// The fields of reports that hold an agent's own words. The others are ids and kinds.
const TEXT_FIELDS: &[&str] = &[
    "text",
    "title",
    "command",
    "input",
    "paths",
    "diffs",
    "message",
    "task",
    "name",
    "default",
    "description",
];

#[derive(Default)]
pub struct Mask {
    /// Longest first, so that one which holds another is masked whole.
    secrets: Vec<String>,
    /// The end of a streaming message, held back because a secret starts with it.
    held: Option<(TurnRef, MessageUpdate)>,
}

impl Mask {
    pub fn is_empty(&self) -> bool {
        self.secrets.is_empty()
    }

    /// Masks `values` from now on.
    pub fn add(&mut self, values: &Values) {
        for value in values.values().filter(|value| value.is_string() || value.is_number()) {
            let text = value.as_str().map_or_else(|| value.to_string(), |it| it.trim().to_owned());
            if text.chars().count() >= SHORTEST_CHARS {
                // A tool's result is often JSON, in which it would be escaped.
                let quoted = Value::from(text.as_str()).to_string();
                self.secrets.extend([quoted[1..quoted.len() - 1].to_owned(), text]);
            }
        }
        self.secrets.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
        self.secrets.dedup();
    }

    /// The reports to make in place of `report`, in order.
    pub fn apply(&mut self, mut report: Report) -> Vec<Report> {
        let mut reports = Vec::new();
        // These come in the middle of a message, and do not end it.
        if !matches!(
            report,
            Report::Usage { .. } | Report::Diagnostic { .. } | Report::Other { .. }
        ) && let Some((turn, held)) = self.held.take()
        {
            match &mut report {
                Report::Message { turn: same, update } if *same == turn && update.id == held.id => {
                    if !update.replaces_text {
                        update.text.insert_str(0, &held.text);
                    }
                }
                _ => reports.push(Report::Message { turn, update: held }),
            }
        }
        let mut report = self.masked(report);
        if let Report::Message { turn, update } = &mut report
            && update.status.is_none()
            && let Some(start) = self.start_of_a_secret(&update.text)
        {
            let held = MessageUpdate::new(update.id.clone(), update.role, update.kind);
            self.held = Some((turn.clone(), held.appending(update.text.split_off(start))));
        }
        reports.push(report);
        reports
    }

    /// Where the longest end of `text` begins that is the start of a secret.
    fn start_of_a_secret(&self, text: &str) -> Option<usize> {
        let earliest = text.len().saturating_sub(self.secrets.first()?.len());
        let mut starts = (earliest..text.len()).filter(|&at| text.is_char_boundary(at));
        starts.find(|&at| self.secrets.iter().any(|secret| secret.starts_with(&text[at..])))
    }

    fn masked(&self, report: Report) -> Report {
        let is_all_text = matches!(report, Report::Other { .. });
        let masked = serde_json::to_value(report).and_then(|mut json| {
            match json.pointer_mut("/other/update").filter(|_| is_all_text) {
                Some(update) => self.mask(update, true),
                None => self.mask(&mut json, false),
            }
            serde_json::from_value(json)
        });
        masked.unwrap_or_else(|_| Report::Unreadable { reason: "it held a secret".to_owned() })
    }

    fn mask(&self, json: &mut Value, is_text: bool) {
        match json {
            Value::String(text) if is_text => {
                for secret in &self.secrets {
                    *text = text.replace(secret, MASK);
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask(item, is_text)),
            Value::Object(fields) => {
                for (name, field) in fields {
                    self.mask(field, is_text || TEXT_FIELDS.contains(&name.as_str()));
                }
            }
            _ => {}
        }
    }
}
