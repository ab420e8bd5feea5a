use downbeat_markdown::parse;
use downbeat_markdown::terminal::{Change, Line, Renderer, diff};

fn lines(text: &str, width: usize) -> Vec<Line> {
    Renderer::default().render(&parse(text), width)
}

fn shown(lines: &[Line]) -> String {
    lines.iter().map(Line::text).collect::<Vec<_>>().join("\n")
}

const ANSWER: &str = "# Done\nI changed **two** files, see [docs](https://a.test).\n\n\
    9. The first of them\n   - [x] tested\n9. The other\n\n> Mind `x`\n\n```\nif a {\n\tb\n}\n```";

#[test]
fn blocks_are_wrapped_within_their_margins() {
    let expected = "Done\n\nI changed two\nfiles, see docs\n(https://a.test).\n\n9. The first of\n   them\n   \
                    ☑ tested\n10. The other\n\n│ Mind x\n\n  if a {\n      b\n  }";
    assert_eq!(shown(&lines(ANSWER, 17)), expected);
    assert_eq!(lines("a **b**", 17)[0].to_string(), "a \x1b[1mb\x1b[0m");
}

#[test]
fn no_line_is_wider_than_the_terminal() {
    let text = format!(
        "{ANSWER}\n\n日本語の文章です👩‍👩‍👧é\n\n> > > - - deep\n\na|語語語語語語\n-|-\nb|c\n\n---"
    );
    for width in 2..40 {
        let lines = lines(&text, width);
        assert!(lines.iter().all(|line| line.width() <= width), "{width}:\n{}", shown(&lines));
        assert!(shown(&lines).contains("👩‍👩‍👧"));
    }
    assert_eq!(shown(&lines("日本語の文章", 7)), "日本語\nの文章");
}

#[test]
fn code_and_addresses_can_be_left_whole_for_copying() {
    let blocks = parse("see https://a.test/long/path now\n\n    one long command");
    let lines = Renderer::with_long_code_lines().render(&blocks, 10);
    assert_eq!(shown(&lines), "see\nhttps://a.test/long/path\nnow\n\n  one long command");
}

#[test]
fn a_table_shrinks_its_widest_column_and_then_stacks_its_rows() {
    let table = "名前 | n | note\n-|-:|-\na | 100 | one two three";
    let columns =
        "名前 │   n │ note\n─────┼─────┼─────────\na    │ 100 │ one two\n     │     │ three";
    assert_eq!(shown(&lines(table, 21)), columns);
    assert_eq!(shown(&lines(table, 19)), "名前: a\nn: 100\nnote: one two three");
}

#[test]
fn control_characters_are_spelled_out_also_from_entities_and_addresses() {
    let text = "a\x1b[2J &#27;c \u{202e}\u{9b} [d](<e&#7;>)\n```\n\x08\n```";
    let expected = "a\\u{1b}[2J \\u{1b}c \\u{202e}\\u{9b} d (e\\u{7})\n\n  \\u{8}";
    assert_eq!(shown(&lines(text, 80)), expected);
}

#[test]
fn each_side_of_a_diff_is_coloured_as_its_own_code() {
    let hunk = [(Change::Removed, "/* a\r"), (Change::Added, "fn b() {}"), (Change::Same, "")];
    let lines = diff("src/a.rs", &hunk, 10);
    assert_eq!(shown(&lines), "- /* a\\r\n+ fn b() {\n  }\n");
    assert!(lines[1].to_string().contains("\x1b[35mfn\x1b[0m"), "{:?}", lines[1]);
}
