//! What text becomes: as a tree, in a stream and on a terminal.

mod stream;
mod terminal;
mod tree;

use downbeat_markdown::{Block, Inline};

/// Blocks spelled as the elements that a page would make of them.
fn outline(blocks: &[Block]) -> String {
    let cells = |tag: &str, row: &Vec<Vec<Inline>>| {
        let cells: String = row.iter().map(|cell| format!("{tag}({})", inlines(cell))).collect();
        format!("tr({cells})")
    };
    let one = |block: &Block| match block {
        Block::Paragraph { content } => format!("p({})", inlines(content)),
        Block::Heading { level, content } => format!("h{level}({})", inlines(content)),
        Block::Code { lines, .. } => {
            let lines = lines.iter().map(|line| line.iter().map(|it| it.text.as_str()).collect());
            format!("pre({})", lines.collect::<Vec<String>>().join("\n"))
        }
        Block::Quote { title, blocks, .. } => {
            format!("{}({})", title.as_deref().unwrap_or("quote"), outline(blocks))
        }
        Block::List { start, items, .. } => {
            let items = items.iter().map(|item| {
                let tag = item.checked.map_or("li", |done| if done { "done" } else { "todo" });
                format!("{tag}({})", outline(&item.blocks))
            });
            let tag = start.map_or("ul".into(), |start| format!("ol{start}"));
            format!("{tag}({})", items.collect::<String>())
        }
        Block::Table { head, rows, .. } => {
            let rows: String = rows.iter().map(|row| cells("td", row)).collect();
            format!("table({}{rows})", cells("th", head))
        }
        _ => "hr".to_owned(),
    };
    blocks.iter().map(one).collect()
}

fn inlines(content: &[Inline]) -> String {
    let one = |inline: &Inline| match inline {
        Inline::Text { text } => text.clone(),
        Inline::Code { text } => format!("code({text})"),
        Inline::Footnote { text } => format!("sup({text})"),
        Inline::Emphasis { content } => format!("em({})", inlines(content)),
        Inline::Strong { content } => format!("strong({})", inlines(content)),
        Inline::Strikethrough { content } => format!("del({})", inlines(content)),
        Inline::Link { target, content } => format!("a[{target}]({})", inlines(content)),
        Inline::Mention { target, content } => format!("span[{target}]({})", inlines(content)),
        other => format!("{other:?}"),
    };
    content.iter().map(one).collect()
}
