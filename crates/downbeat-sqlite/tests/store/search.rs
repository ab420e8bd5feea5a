//! No text is FTS5 syntax.

use downbeat_domain::WorkspaceId;
use downbeat_ports::Store;

use crate::scratch::{Scratch, say};

/// The sessions of the messages that `query` finds.
pub async fn found(store: &dyn Store, query: &str) -> Vec<String> {
    let query = query.to_owned();
    let hits = store.query(move |it| it.rows().search(&WorkspaceId::default(), &query, 100));
    hits.await.unwrap().into_iter().map(|message| message.session.to_string()).collect()
}

#[tokio::test]
async fn any_text_finds_the_message_that_holds_it() {
    let many_words = (0..20_000).map(|n| format!("w{n} ")).collect::<String>();
    let texts = [
        "\"unbalanced",
        "NEAR(alpha beta, 2)",
        "AND OR NOT",
        "words:column ^first + star*",
        "{braces} -minus 'single'; DROP TABLE search --",
        "nul\0byte",
        "ΟΔΟΣ İstanbul Größe",
        "日本語の設計",
        &"x".repeat(100_000),
        &many_words,
    ];
    let scratch = Scratch::new();
    let store = scratch.open();
    for (n, text) in texts.iter().enumerate() {
        say(&store, &n.to_string(), text).await.unwrap();
    }
    for (n, text) in texts.iter().enumerate() {
        assert_eq!(found(&store, text).await, [n.to_string()], "{text:.40}");
    }
}

#[tokio::test]
async fn operators_have_no_effect_and_a_query_with_no_word_finds_nothing() {
    let scratch = Scratch::new();
    let store = scratch.open();
    say(&store, "a", "red apple").await.unwrap();
    assert_eq!(found(&store, "APPLE, red!").await, ["a"]);
    for query in ["red OR blue", "red NOT blue", "a*", "", " ", "*", "\"\"", "()", "\0", "🍎"] {
        assert_eq!(found(&store, query).await, [""; 0], "{query}");
    }
}
