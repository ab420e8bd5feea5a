//! Sessions, turns and transcripts as clients see them.

use downbeat_conformance::terms::{
    asked, ended, id, question, said, session, spawned, turn, update, workspace, wrote,
};
use downbeat_domain::{
    MessageKind, Outcome, Page, PromptContent, SessionKey, SessionStatus, ToolCall, TurnKey,
    TurnPhase,
};

use crate::store::{Store, capable, sub_agent};

const MIB: usize = 1 << 20;

#[test]
fn a_session_shows_what_its_latest_turn_is_doing() {
    let (store, key) = Store::idle();
    let shown = || {
        let view = store.ask(|read| read.session_view(&key));
        (view.status, view.stopping, store.ask(|read| read.is_at_rest(&key)))
    };
    assert_eq!(shown(), (SessionStatus::Idle, false, true));

    let turn = store.send(&key, "work");
    assert_eq!(shown(), (SessionStatus::Running, false, false));
    store.accept(&turn, asked(&turn, question("which")));
    assert_eq!(shown(), (SessionStatus::Waiting, false, false));
    store.must(|tx| tx.close_session(&key));
    assert_eq!(shown(), (SessionStatus::Waiting, true, false));
    store.accept(&turn, ended(&turn, Outcome::Canceled));
    assert_eq!(shown(), (SessionStatus::Closed, false, true));
}

#[test]
fn a_session_lists_its_turns_and_then_its_queue() {
    let (store, key) = Store::idle();
    let [done, open, paused, removed] =
        ["done", "open", "paused", "removed"].map(|text| store.send(&key, text));
    store.accept(&done, wrote(&done, update("idea", MessageKind::Thought).appending("Hmm.")));
    store.accept(&done, said(&done, "first", "One. "));
    store.accept(&done, said(&done, "second", "Two."));
    store.finish(&done);
    store.deliver(&open, capable());
    assert!(store.must(|tx| tx.remove_prompt(&removed)));
    assert!(!store.must(|tx| tx.remove_prompt(&open)), "it is no longer in the queue");
    store.cancel(&open);
    store.send(&key, "later");
    store.send(&key, "last");

    let view = store.ask(|read| read.session_view(&key));
    let turns = view.turns.unwrap();
    let shown = turns.iter().map(|it| (&*it.prompt, it.phase, it.paused, it.stopping, &*it.text));
    assert_eq!(
        Vec::from_iter(shown),
        [
            ("done", TurnPhase::Settled, false, false, "One. Two."),
            ("open", TurnPhase::Running, false, true, ""),
            ("paused", TurnPhase::Queued, true, false, ""),
            ("later", TurnPhase::Queued, false, false, ""),
            ("last", TurnPhase::Queued, false, false, ""),
        ]
    );
    assert!(turns.iter().all(|it| !it.truncated && !it.unreachable));
    assert_eq!((view.queued, view.paused), (3, 1));
    assert_eq!(store.ask(|read| read.turn_view(&removed)).phase, TurnPhase::Removed);

    let end = |key: &TurnKey| store.ask(|read| Ok((read.is_over(key)?, read.turn_outcome(key)?)));
    assert_eq!(
        [&done, &open, &paused, &removed].map(end),
        [(true, Some(Outcome::Completed)), (false, None), (false, None), (true, None)]
    );
}

#[test]
fn the_active_sessions_are_those_of_one_workspace_with_an_open_turn() {
    let (store, root) = Store::running();
    store.create(&session("idle"));
    store.create_running(&SessionKey::new(&id("ws-2"), &id("elsewhere")).turn(&id("turn")));
    store.at(5).accept(&root, spawned(&root, &sub_agent("newer"), "spawn"));

    let views = store.ask(|read| read.session_summaries(&read.active_sessions(&workspace())?));
    assert!(views.iter().map(|view| view.id.as_str()).eq(["newer", "main"]));
}

#[test]
fn a_transcript_is_paged_and_tells_how_its_turns_ended() {
    let (store, key) = Store::idle();
    let (first, second) = (store.send(&key, "first"), store.send(&key, "second"));
    store.accept(&first, said(&first, "answer", "Done."));
    store.finish(&first);
    let page = |page| store.ask(|read| read.transcript(&key, None, &page));

    let start = page(Page::oldest(2));
    assert_eq!(start.next, Some(id("answer")));
    assert!(start.ends.iter().map(|end| &end.id).eq([&first.id]));
    let rest = page(Page::oldest(1).beyond(start.next));
    assert_eq!((&rest.messages[0].message.turn, rest.next, rest.ends), (&second.id, None, vec![]));
}

#[test]
fn a_view_holds_at_most_32_mib_of_text_and_says_where_it_is_cut() {
    let (store, turn) = Store::running();
    for (name, size) in [("a", 20), ("b", 20), ("c", 33)] {
        store.accept(&turn, said(&turn, name, &name.repeat(size * MIB)));
    }

    let view = store.ask(|read| read.turn_view(&turn));
    assert_eq!((view.text.len(), view.truncated), (32 * MIB, true));
    assert!(view.text.ends_with('b'));

    let page_after = |name: Option<&str>| {
        let page = Page::oldest(10).beyond(name.map(id));
        let page = store.ask(|read| read.transcript(&turn.session, None, &page));
        let sizes = page.messages.iter().map(|it| (it.text.len() / MIB, it.truncated));
        (sizes.collect::<Vec<_>>(), page.next)
    };
    assert_eq!(page_after(None), (vec![(20, false)], Some(id("a"))));
    assert_eq!(page_after(Some("b")), (vec![(32, true)], None));
}

#[test]
fn the_prompts_of_a_queue_share_that_limit() {
    let (store, turn) = Store::running();
    let long = PromptContent::new("x".repeat(12 * MIB));
    for text in ["a", "b", "c"] {
        // Written as a row, which spares the digest of so much text. The prompt must outgrow its preview.
        let key = store.send(&turn.session, &text.repeat(200));
        store.memory.write_now(|rows| rows.put_prompt_content(&key, &long)).unwrap();
    }

    let queue = store.ask(|read| read.queue_view(&turn.session));
    let sizes = queue.iter().map(|it| (it.prompt.len() / MIB, it.truncated));
    assert!(sizes.eq([(12, false), (12, false), (8, true)]));
}

#[test]
fn a_search_shows_the_line_around_its_hit_and_marks_only_real_cuts() {
    let (store, turn) = (Store::new(), turn("main", "turn"));
    store.create_running(&turn);
    let (lead, tail) = ("a ".repeat(50), " z".repeat(40));
    let mut tool = ToolCall::default();
    tool.command = Some("grep needle".to_owned());
    store.accept(&turn, said(&turn, "late", &format!("{lead}Needle{tail}")));
    store.accept(&turn, wrote(&turn, update("tool", MessageKind::ToolCall).with_tool(tool)));
    store.finish(&turn);

    let hits = store.ask(|read| read.search(&workspace(), " needle", 10));
    let snippets: Vec<_> = hits.into_iter().map(|hit| hit.snippet).collect();
    assert_eq!(snippets, ["grep needle".to_owned(), format!("…{}Needle{tail}", &lead[60..])]);
}
