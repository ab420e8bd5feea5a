//! The reports that a test has taken, and ways to read them.

use downbeat_domain::{
    Failure, MessageKind, MessageUpdate, NativeChild, NumberedReport, Report, Request, ToolCall,
    TurnRef, TurnResult, Usage,
};

#[derive(Default)]
pub struct Seen(Vec<Report>);

impl Seen {
    pub fn add(&mut self, batch: Vec<NumberedReport>) {
        for NumberedReport { number, report, .. } in batch {
            assert_eq!(number, self.last() + 1, "reports are numbered from 1, with no gap");
            assert!(self.exit().is_none(), "the exit is the last report");
            self.0.push(report);
        }
    }

    pub fn last(&self) -> u64 {
        self.0.len() as u64
    }

    pub fn all<'a, T>(&'a self, pick: impl FnMut(&'a Report) -> Option<T>) -> Vec<T> {
        self.0.iter().filter_map(pick).collect()
    }

    pub fn updates(&self, of: &TurnRef, kind: MessageKind) -> Vec<&MessageUpdate> {
        self.all(|report| match report {
            Report::Message { turn, update } if turn == of && update.kind == kind => Some(update),
            _ => None,
        })
    }

    pub fn text_of(&self, turn: &TurnRef, kind: MessageKind) -> String {
        let mut kept: Vec<&MessageUpdate> = Vec::new();
        for update in self.updates(turn, kind) {
            if update.replaces_text {
                kept.retain(|earlier| earlier.id != update.id);
            }
            kept.push(update);
        }
        kept.iter().map(|update| update.text.as_str()).collect()
    }

    pub fn text(&self, turn: &TurnRef) -> String {
        self.text_of(turn, MessageKind::Text)
    }

    pub fn tools(&self, turn: &TurnRef) -> Vec<&ToolCall> {
        let updates = self.updates(turn, MessageKind::ToolCall);
        updates.iter().filter_map(|update| update.tool.as_deref()).collect()
    }

    /// Each tool call of a turn, as `LABEL: OUTPUT`.
    pub fn calls(&self, turn: &TurnRef) -> Vec<String> {
        let mut calls: Vec<(&MessageUpdate, ToolCall, String)> = Vec::new();
        for update in self.updates(turn, MessageKind::ToolCall) {
            if calls.iter().all(|(first, ..)| first.id != update.id) {
                calls.push((update, ToolCall::default(), String::new()));
            }
            let (_, call, output) =
                calls.iter_mut().find(|(first, ..)| first.id == update.id).unwrap();
            *call = call.clone().updated(update.tool.as_deref().cloned().unwrap_or_default());
            if update.replaces_text {
                output.clear();
            }
            output.push_str(&update.text);
        }
        calls.iter().map(|(_, call, output)| format!("{}: {output}", call.label())).collect()
    }

    pub fn notices(&self, turn: &TurnRef) -> Vec<&str> {
        self.updates(turn, MessageKind::Notice).iter().map(|notice| notice.text.as_str()).collect()
    }

    pub fn ends(&self) -> Vec<(&TurnRef, &TurnResult)> {
        self.all(|report| match report {
            Report::Ended { turn, result } => Some((turn, result)),
            _ => None,
        })
    }

    pub fn end(&self, of: &TurnRef) -> Option<TurnResult> {
        let mut ends = self.ends().into_iter().filter(|(turn, _)| *turn == of);
        let end = ends.next().map(|(_, result)| result.clone());
        assert_eq!(ends.next(), None, "a turn ends once");
        end
    }

    pub fn asked(&self) -> Vec<(&TurnRef, &Request)> {
        self.all(|report| match report {
            Report::Asked { turn, request } => Some((turn, request)),
            _ => None,
        })
    }

    pub fn withdrawn(&self) -> usize {
        self.0.iter().filter(|report| matches!(report, Report::Withdrawn { .. })).count()
    }

    pub fn children(&self) -> Vec<&NativeChild> {
        self.all(|r| if let Report::ChildStarted(child) = r { Some(child) } else { None })
    }

    pub fn usage(&self, of: &TurnRef) -> Vec<&Usage> {
        self.all(|report| match report {
            Report::Usage { turn, usage } if turn == of => Some(usage),
            _ => None,
        })
    }

    pub fn diagnostics(&self) -> Vec<&str> {
        self.all(|r| if let Report::Diagnostic { text, .. } = r { Some(&**text) } else { None })
    }

    pub fn exit(&self) -> Option<Failure> {
        if let Report::Exited { cause } = self.0.last()? { Some(cause.clone()) } else { None }
    }
}
