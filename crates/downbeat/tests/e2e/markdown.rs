//! An agent's Markdown: drawn on a terminal, untouched in a pipe, and a tree over HTTP.

use serde_json::{Value, json};

use crate::harness::World;
use crate::harness::http::Api;

#[test]
fn a_terminal_gets_markdown_drawn_as_it_arrives_and_a_pipe_gets_it_as_written() {
    let world = World::new();
    let (start, end) = ("# Plan\n\n* one\n* **two** and", " `three`\n\n```\n*a*\n```");
    let script = format!("[[say {start}]][[wait go]][[say {end}]]");
    std::fs::write(world.folder.join("prompt"), script).unwrap();
    let drawn = "Plan\n\n• one\n• two and three\n\n  *a*\n";

    let mut terminal = world.terminal("downbeat run -s a -f prompt");
    terminal.until_it_shows("• one\n• two and");
    world.touch("go");
    let screen = terminal.exits(0);
    assert!(screen.contains(drawn) && screen.matches("two").count() == 1, "{screen}");
    assert!(terminal.raw().contains("\x1b[1mtwo\x1b[0m"));
    for command in ["show a", "attach a"] {
        let screen = world.terminal(&format!("downbeat {command}")).exits(0);
        assert!(screen.contains(drawn), "{screen}");
    }

    let written = format!("{start}{end}\n");
    assert_eq!(world.ok("attach a").stdout, written);
    world.ok("show a").prints(&format!("\n{written}"));

    let output = "downbeat run -s b -a shell --approve all 'echo \\* \\`x\\`'; downbeat show b";
    let screen = world.terminal(output).exits(0);
    assert_eq!(screen.lines().filter(|line| *line == "* `x`").count(), 2, "{screen}");
}

#[test]
fn the_daemon_reads_whole_texts_chunks_and_code_in_one_request() {
    let world = World::new();
    let api = Api::serve(&world);
    let render = |texts: Value, status| {
        api.call("POST /v1/render", &[], json!({ "texts": texts }).to_string()).json(status)
    };
    let paragraph = |inline: Value| json!([{ "type": "paragraph", "content": [inline] }]);
    let text = |text: &str| json!({ "type": "text", "text": text });

    let reply = render(
        json!([
            { "type": "markdown", "text": "&lt;b>" },
            { "type": "chunk", "text": "one\n\n*tw" },
            { "type": "code", "text": "1 \n", "language": "a.json" },
        ]),
        200,
    );
    let [whole, chunk, code] = [0, 1, 2].map(|place| &reply["texts"][place]);
    assert_eq!(whole["blocks"], paragraph(text("<b>")));
    assert_eq!(
        (&chunk["settled"], &chunk["open"]),
        (&paragraph(text("one")), &paragraph(text("*tw")))
    );
    assert_eq!(code["lines"], json!([[{ "text": "1", "class": "constant" }, { "text": " " }]]));

    let next = render(json!([{ "type": "chunk", "text": "o*", "stream": chunk["stream"] }]), 200);
    let emphasis = json!({ "type": "emphasis", "content": [text("two")] });
    assert_eq!(next["texts"][0]["open"], paragraph(emphasis));

    let markdown = |bytes| json!({ "type": "markdown", "text": "a".repeat(bytes) });
    for too_much in [vec![markdown(1); 201], vec![markdown(600 << 10); 2]] {
        assert_eq!(render(too_much.into(), 422)["error"]["code"], "limit_exceeded");
    }
}
