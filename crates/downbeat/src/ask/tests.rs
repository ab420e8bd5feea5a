//! The accidents that must not answer, against a clock that the test moves.

use std::time::Duration;

use serde_json::json;

use super::*;

const SIZE: Size = Size { width: 80, height: 24 };

struct Scene {
    panel: Panel,
    now: Instant,
    open: Vec<Interaction>,
    size: Size,
    answers: Vec<String>,
    passed: String,
}

impl Scene {
    /// The questions `ids` have just appeared.
    fn new(ids: &[&str]) -> Self {
        let question = |id| {
            let question = json!({
                "id": id, "workspace": "w", "session": "s", "turn": "t", "request": id,
                "kind": "approval", "title": id, "options": [], "status": "pending",
                "created_at": "2026-01-01T00:00:00Z",
            });
            serde_json::from_value(question).unwrap()
        };
        let mut scene = Self {
            panel: Panel::default(),
            now: Instant::now(),
            open: ids.iter().map(question).collect(),
            size: SIZE,
            answers: Vec::new(),
            passed: String::new(),
        };
        scene.draw();
        scene
    }

    fn draw(&mut self) -> &mut Self {
        let open = self.open.iter().map(|question| (question, "api"));
        self.passed.extend(self.panel.offer(open, self.now));
        self.panel.rows(self.size, self.size.height, self.now);
        self.panel.drawn(self.now);
        self
    }

    fn wait(&mut self, millis: u64) -> &mut Self {
        self.now += Duration::from_millis(millis);
        self
    }

    fn answered_elsewhere(&mut self) -> &mut Self {
        self.open.remove(0);
        self.draw()
    }

    /// Types `keys`, where `↓` is that arrow.
    fn types(&mut self, keys: &str) -> &mut Self {
        self.send(keys, true)
    }

    fn send(&mut self, keys: &str, is_alone: bool) -> &mut Self {
        for letter in keys.chars() {
            let key = match letter {
                '\t' => Key::Tab,
                '\r' => Key::Enter,
                '\x1b' => Key::Esc,
                '↓' => Key::Down,
                letter => Key::Char(letter),
            };
            match self.panel.press(&Press { key, at: self.now, is_alone }) {
                Reaction::Answer(id, AnswerRequest { choice, message, .. }) => {
                    self.answers.push(format!("{id} {choice} {}", message.unwrap_or_default()));
                }
                Reaction::Passed => self.passed.push(letter),
                Reaction::Unsent(text) => self.passed += &text,
                Reaction::Taken => {}
            }
            self.draw().wait(50);
        }
        self
    }
}

#[test]
fn an_aim_counts_only_once_the_question_has_been_still() {
    let mut scene = Scene::new(&["one"]);
    assert!(scene.wait(600).types("\t\r").answers.is_empty());
    assert_eq!(scene.types("\t\r\r").answers, ["one allow "]);
}

#[test]
fn text_is_no_shortcut_and_drops_the_aim() {
    let mut scene = Scene::new(&["one"]);
    scene.wait(5000).types("y a\t\r").wait(5000).types("\tyes\r");
    assert_eq!((scene.answers.len(), scene.passed.as_str()), (0, "y a\ryes\r"));
}

#[test]
fn a_paste_that_comes_as_keys_answers_nothing() {
    let mut scene = Scene::new(&["one"]);
    scene.wait(5000).send("\t\r", false).wait(5000).types("\t").send("\r\r", false);
    assert!(scene.answers.is_empty());
}

#[test]
fn the_aim_never_passes_to_the_next_question() {
    let mut scene = Scene::new(&["one", "two", "three"]);
    scene.wait(5000).types("\t").answered_elsewhere().types("\r\t\r");
    assert_eq!((scene.answers.len(), scene.passed.as_str()), (0, ""));
    scene.wait(5000).types("\t\r").panel.sent(Ok(()));
    assert_eq!(scene.draw().types("\r\t\r").answers, ["two allow "]);
}

#[test]
fn a_denial_outlives_its_question_and_answers_no_other() {
    let mut scene = Scene::new(&["one", "two"]);
    scene.wait(5000).types("\t↓↓\rnot ").answered_elsewhere().wait(5000).types("\tyet\r\r");
    assert_eq!((scene.answers.len(), scene.passed.as_str()), (0, "not yet"));
}

#[test]
fn a_denial_that_fails_to_send_keeps_its_text_and_the_keyboard() {
    let mut scene = Scene::new(&["one"]);
    scene.wait(5000).types("\t↓↓\rno\r").panel.sent(Err("disk full".into()));
    assert_eq!(scene.types(" way\r").answers, ["one deny no", "one deny no way"]);
}

#[test]
fn a_question_that_has_moved_or_is_out_of_sight_takes_no_answer() {
    let mut scene = Scene::new(&["one"]);
    scene.wait(5000).types("\t").size.width = 40;
    scene.draw().types("\r").size.height = 3;
    assert!(scene.draw().wait(5000).types("\t\r").answers.is_empty());
}

#[test]
fn tab_and_enter_that_are_meant_for_a_prompt_answer_nothing() {
    let mut scene = Scene::new(&["one"]);
    scene.panel.is_beside_text = true;
    assert!(scene.wait(5000).types("\t\r\t\t\r").answers.is_empty());
    assert_eq!(scene.types("↓\r").answers, ["one allow "]);
}

#[test]
fn a_denial_that_was_put_off_comes_back_when_its_question_closes() {
    let mut scene = Scene::new(&["one"]);
    scene.wait(5000).types("\t↓↓\rnot yet\x1b").answered_elsewhere();
    assert_eq!((scene.answers.len(), scene.passed.as_str()), (0, "not yet"));
}

#[test]
fn a_question_is_about_to_go_only_between_its_closing_and_the_reply_to_its_answer() {
    let mut scene = Scene::new(&["a"]);
    assert!(!scene.wait(5000).types("\t\r").draw().panel.is_about_to_go());
    assert!(scene.answered_elsewhere().panel.is_about_to_go());
    scene.panel.sent(Ok(()));
    assert!(!scene.draw().panel.is_about_to_go());
}
