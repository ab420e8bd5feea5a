//! The answers that a question offers a person.

use downbeat_api::AnswerRequest;
use downbeat_domain::{Action, InteractionKind, InteractionRequest, OptionKind};

use crate::terminal::clean;

#[derive(Debug, Clone, PartialEq)]
pub struct Choice {
    /// The key that picks it in `run` and `attach`, unless they have run out.
    pub key: Option<char>,
    pub label: String,
    /// What the daemon is sent.
    pub id: String,
    /// Whether it is a denial that first asks what to do instead.
    pub asks_why: bool,
}

impl Choice {
    /// This answer, with `why` as the next prompt if it says anything.
    pub fn answer(&self, why: &str) -> AnswerRequest {
        let mut answer = AnswerRequest::choosing(&self.id);
        answer.message = Some(why.trim().to_owned()).filter(|why| !why.is_empty());
        answer
    }
}

/// `y` and `n` go by an option's kind, never by its place. `m` denies with a message, `a` always
/// allows, and the other options get digits.
pub fn choices(asked: &InteractionRequest) -> Vec<Choice> {
    let mut choices = Vec::new();
    if asked.kind != InteractionKind::Question || asked.schema.is_some() {
        for (key, action, word) in [('y', Action::Approve, "allow"), ('n', Action::Deny, "deny")] {
            let Some(answer) = asked.answer_for(action) else { continue };
            let option =
                asked.options.iter().find(|option| answer.option.as_ref() == Some(&option.id));
            let label = clean::line(option.map_or(word, |option| &option.name));
            let asks_why = action == Action::Deny && promises_to_ask(&label);
            let id = answer.option.unwrap_or_else(|| word.into());
            choices.push(Choice { key: Some(key), label, id, asks_why });
        }
    }
    let denial = choices.iter().find(|choice| choice.key == Some('n'));
    let agent_asks = asked.options.iter().any(|option| promises_to_ask(&option.name));
    if let Some(id) = denial.filter(|_| !agent_asks).map(|denial| denial.id.clone()) {
        choices.push(Choice {
            key: Some('m'),
            label: "No, and say why".into(),
            id,
            asks_why: true,
        });
    }
    let mut digits = '1'..='9';
    for option in &asked.options {
        if choices.iter().any(|choice| choice.id == option.id) {
            continue;
        }
        let is_free = |key| choices.iter().all(|choice| choice.key != Some(key)).then_some(key);
        let asks_why = option.kind == OptionKind::RejectOnce && promises_to_ask(&option.name);
        let key = match option.kind {
            OptionKind::AllowAlways => is_free('a'),
            _ if asks_why => is_free('m'),
            _ => None,
        };
        let (key, label) = (key.or_else(|| digits.next()), clean::line(&option.name));
        choices.push(Choice { key, label, id: option.id.clone(), asks_why });
    }
    choices
}

/// Codex's "No, and tell Codex what to do differently" only ends the turn. The client must ask.
fn promises_to_ask(label: &str) -> bool {
    label.ends_with("what to do differently")
}

#[cfg(test)]
mod tests {
    use downbeat_domain::{InteractionOption, RequestId};

    use super::*;

    fn keys_for(options: &[(&str, OptionKind)]) -> Vec<String> {
        let mut asked =
            InteractionRequest::new(RequestId::labeled("r", 1), InteractionKind::Approval, "run");
        asked.options =
            options.iter().map(|(id, kind)| InteractionOption::new(*id, *id, *kind)).collect();
        let sign = |choice: &Choice| if choice.asks_why { '?' } else { '=' };
        choices(&asked)
            .iter()
            .map(|it| format!("{}{}{}", it.key.unwrap(), sign(it), it.id))
            .collect()
    }

    #[test]
    fn keys_go_by_kind() {
        let options = [
            ("always", OptionKind::AllowAlways),
            ("never", OptionKind::RejectAlways),
            ("no", OptionKind::RejectOnce),
            ("once", OptionKind::AllowOnce),
        ];
        assert_eq!(keys_for(&options), ["y=once", "n=no", "m?no", "a=always", "1=never"]);
    }

    #[test]
    fn yes_never_means_always() {
        let keys = keys_for(&[("always", OptionKind::AllowAlways)]);
        assert_eq!(keys, ["n=deny", "m?deny", "a=always"]);
    }

    #[test]
    fn an_option_that_promises_to_ask_does() {
        let tell = ("say what to do differently", OptionKind::RejectOnce);
        assert_eq!(keys_for(&[tell]), ["n?say what to do differently"]);
        let both = keys_for(&[("no", OptionKind::RejectOnce), tell]);
        assert_eq!(both, ["n=no", "m?say what to do differently"]);
    }
}
