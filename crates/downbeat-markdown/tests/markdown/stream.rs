use downbeat_markdown::terminal::{Line, Renderer};
use downbeat_markdown::{Block, Stream, limits, parse};

use crate::outline;

/// Adds `pieces` to `blocks`, with each that continues joined to the one before.
fn join(blocks: &mut Vec<Block>, pieces: Vec<Block>) {
    for piece in pieces {
        if !piece.continues() {
            blocks.push(piece);
            continue;
        }
        match (blocks.last_mut(), piece) {
            (Some(Block::Code { lines, .. }), Block::Code { lines: more, .. }) => {
                lines.extend(more)
            }
            (Some(Block::Table { rows, .. }), Block::Table { rows: more, .. }) => rows.extend(more),
            (Some(Block::Quote { blocks, .. }), Block::Quote { blocks: more, .. }) => {
                join(blocks, more)
            }
            (Some(Block::List { items, .. }), Block::List { items: more, .. }) => {
                for item in more {
                    match items.last_mut() {
                        Some(last) if item.continues => join(&mut last.blocks, item.blocks),
                        _ => items.push(item),
                    }
                }
            }
            (_, piece) => blocks.push(piece),
        }
    }
}

/// What each push and the end give for `text`, and the most bytes that the stream ever held.
fn stream(text: &str, chunk_chars: usize) -> (Vec<Vec<Block>>, usize) {
    let mut stream = Stream::default();
    let (mut pieces, mut most) = (Vec::new(), 0);
    for chunk in Vec::from_iter(text.chars()).chunks(chunk_chars) {
        pieces.push(stream.push(&String::from_iter(chunk)));
        most = most.max(stream.held_bytes());
    }
    pieces.push(stream.finish());
    (pieces, most)
}

fn joined(pieces: Vec<Vec<Block>>) -> Vec<Block> {
    let mut blocks = Vec::new();
    pieces.into_iter().for_each(|piece| join(&mut blocks, piece));
    blocks
}

#[test]
fn any_text_in_any_chunks_gives_what_it_gives_whole() {
    let margins =
        ["", "", "", "", "- ", "* ", "1. ", "9) ", "  ", "   ", "    ", "\t", "> ", "- [x] "];
    let lines =
        ["a", "b *c*", "d", "", "", "```", "~~~", "# e", "---", "f | g", "-|-", "<div>", "#h"];
    let mut random = fastrand::Rng::with_seed(1);
    let mut differing = Vec::new();
    for _ in 0..1500 {
        let mut text = String::new();
        for _ in 0..random.usize(1..10) {
            let parts = [&margins[..], &margins, &lines, &["\n", "\n", "\r\n"]];
            text.extend(parts.map(|choices| choices[random.usize(..choices.len())]));
        }
        if joined(stream(&text, random.usize(1..12)).0) != parse(&text) {
            differing.push(text);
        }
    }
    differing.sort_by_key(String::len);
    assert!(
        differing.is_empty(),
        "{} differ: {:?}",
        differing.len(),
        &differing[..differing.len().min(12)]
    );
}

#[test]
fn a_terminal_gets_the_same_lines_and_colours_piece_by_piece() {
    let text = "Steps:\n\n8. One\n1. Two\n   - a\n\n     b\n1. Three\n   ```rust\n   /* a\n   b */\n   \
                fn c() {}\n   ```\n\n> [!NOTE]\n> d\n>\n> e\n\nf | g\n-|-\n1 | 2\n";
    let mut renderer = Renderer::default();
    let pieces = stream(text, 3).0;
    let lines: Vec<Line> = pieces.iter().flat_map(|piece| renderer.render(piece, 40)).collect();
    assert_eq!(lines, Renderer::default().render(&parse(text), 40));
}

#[test]
fn a_chunk_has_no_more_to_read_again_however_long_the_text_is() {
    for (start, unit, most) in [
        ("", "A paragraph.\n\n", 100),
        ("", "1. an item\n", 100),
        ("- one item\n", "  - with many\n", 100),
        ("", "> a quote\n>\n", 100),
        ("- in an item\n  ```\n", "  a line\n", 100),
        (
            "```rust\nfn a() {\n",
            "    // a long function, with a comment on each of its lines\n",
            2200,
        ),
        (
            "a | b\n-|-\n",
            "a row of a table, which is settled in pieces | 1\n",
            limits::OPEN_BYTES + 100,
        ),
    ] {
        let text = format!("{start}{}", unit.repeat(most * 3 / unit.len() + 100));
        let (pieces, held) = stream(&text, most / 10);
        assert!(held <= most, "{held} bytes of {unit:?}");
        assert!(outline(&joined(pieces)) == outline(&parse(&text)), "{unit:?}");
    }
    for unit in ["word ", "語", "a line\n", "\n", "> ", "    code\n", "[a]: b\n"] {
        let text = unit.repeat(limits::OPEN_BYTES * 3 / unit.len());
        let (pieces, held) = stream(&format!("a\n\n{text}end"), 4000);
        assert!(held <= limits::OPEN_BYTES + limits::DEFINITION_BYTES + 100, "{held} of {unit:?}");
        let letters = |text: &str| text.matches(['w', '語', 'l', 'c']).count();
        let shown = outline(&joined(pieces));
        assert!(letters(&shown) == letters(&text) && shown.contains("end"), "{unit:?}");
    }
}

#[test]
fn a_link_that_is_defined_late_stays_as_written_and_its_address_is_shown() {
    let text = "[a]: <https://a.test/(x>\nSee\n\n[a] and [b].\n\n[b]: https://b.test\n";
    assert_eq!(
        outline(&joined(stream(text, 1).0)),
        "p([a]: a[https://a.test/(x](https://a.test/(x))p(See)p(a[https://a.test/(x](a) and [b].)\
         p([b]: a[https://b.test](https://b.test))"
    );
}

#[test]
fn a_stream_goes_on_from_its_json_and_survives_any() {
    let mut stream = Stream::default();
    assert_eq!(outline(&stream.push("5. a\n5. b\n5. *c")), "ol5(li(p(a)))");
    let mut stream: Stream = serde_json::from_value(serde_json::to_value(stream).unwrap()).unwrap();
    assert_eq!(stream.push("*"), []);
    assert_eq!(outline(&stream.open()), "ol6(li(p(b))li(p(em(c))))");

    let odd =
        serde_json::json!({ "preamble": "1. a\r\r\r> b", "numbers": [usize::MAX], "open": "\r\n" });
    let mut stream: Stream = serde_json::from_value(odd).unwrap();
    let blocks = [stream.push(&"1. a\n".repeat(5000)), stream.push("\nend"), stream.finish()];
    assert!(outline(&blocks.concat()).ends_with("p(end)"));
}
