//! The pictures in the manual. With `DOWNBEAT_PICTURES=1`, this writes them to `docs/images`.

use std::fmt::Write;

use serde_json::json;
use vt100::{Cell, Color};

use super::*;

const CELL: (f32, f32) = (8.4, 19.0);
const PADDING: f32 = 16.0;
const BACKGROUND: &str = "#14161b";
const FOREGROUND: &str = "#d9dde5";
const PALETTE: [&str; 8] =
    ["#7b8494", "#f07178", "#8fd18a", "#e8c170", "#78a9ff", "#c792ea", "#5fd0d6", FOREGROUND];

const ANSWER: &str = "The test fails because `is_valid` compares **seconds** with **milliseconds**:

- `expires_at` is stored in seconds
- `now()` counts milliseconds, so every token looks expired";
const BEFORE: &str = "pub fn is_valid(token: &Token) -> bool {\n    token.expires_at > now()\n}\n";
const AFTER: &str =
    "pub fn is_valid(token: &Token) -> bool {\n    token.expires_at > now() / 1000\n}\n";

#[test]
fn the_pictures_show_what_the_manual_says() {
    let world = World::in_repository();
    std::fs::write(world.folder.join("auth.rs"), BEFORE).unwrap();
    world.script("mkdir shop && mv a auth.rs shop && git add -A && git commit -qm shop");
    let update = |update| format!("[[update {update} ]]");
    let diff = json!({ "type": "diff", "path": "auth.rs", "oldText": BEFORE, "newText": AFTER });
    let script = [
        update(json!({ "sessionUpdate": "usage_update", "used": 36_000, "size": 200_000,
                       "cost": { "amount": 0.12, "currency": "USD" } })),
        format!("[[tool Read auth.rs]] [[tool-end]] [[say {ANSWER}]]"),
        update(
            json!({ "sessionUpdate": "tool_call", "toolCallId": "edit", "title": "Edit auth.rs",
                       "kind": "edit", "status": "completed", "content": [diff] }),
        ),
        "[[ask cargo test login]]".to_owned(),
    ];
    world.add_agents(&[("demo", &script.concat()), ("busy", "[[tool Read docs]] [[hang]]")]);

    let terminal = world.terminal("cd shop; exec downbeat chat login -a demo --model large");
    terminal.until_it_shows(IDLE);
    terminal.resize(34, 88);
    terminal.enter("Why does the login test fail? Fix it", "wants to run");
    terminal.enter("Then add a test for expired tokens", "queued #2");
    terminal.until_it_shows("18% of context · $0.12");
    terminal.until_it_shows("● The test fails because is_valid compares seconds");
    terminal.choose("Allow");
    publish(&terminal, "chat");

    world.ok("run -d -s docs -a busy 'Document the new flags'");
    world.ok("run -s bump --worktree -a shell --approve all 'echo 1.4.0 >VERSION'");
    let top = world.terminal("exec downbeat top");
    top.resize(18, 110);
    top.until_it_shows("1 waiting for you · 1 working");
    top.until_it_shows("Tab to answer");
    publish(&top, "top");
}

fn publish(terminal: &Terminal, name: &str) {
    if std::env::var_os("DOWNBEAT_PICTURES").is_some() {
        let file = format!("{}/../../docs/images/{name}.svg", env!("CARGO_MANIFEST_DIR"));
        std::fs::write(file, svg(&terminal.cells())).unwrap();
    }
}

fn svg(screen: &vt100::Screen) -> String {
    let (rows, columns) = (screen.contents().lines().count() as u16, screen.size().1);
    let width = f32::from(columns) * CELL.0 + 2.0 * PADDING;
    let height = f32::from(rows) * CELL.1 + 2.0 * PADDING;
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{width:.0}' height='{height}' font-size='14' \
         font-family='Menlo,Consolas,DejaVu Sans Mono,monospace'>\n\
         <rect width='100%' height='100%' rx='8' fill='{BACKGROUND}'/>\n"
    );
    for row in 0..rows {
        let cells: Vec<_> =
            (0..columns).filter_map(|at| Some((at, screen.cell(row, at)?))).collect();
        // Each word is placed by itself, so the columns line up in any font.
        let words = cells.split(|(_, cell)| cell.contents().trim().is_empty());
        for word in words.flat_map(|word| word.chunk_by(|a, b| style(a.1) == style(b.1))) {
            let text: String = word.iter().map(|(_, cell)| cell.contents()).collect();
            let text = text.replace('&', "&amp;").replace('<', "&lt;");
            let (x, y) = (f32::from(word[0].0) * CELL.0 + PADDING, f32::from(row) * CELL.1 + 30.0);
            let (length, style) = (word.len() as f32 * CELL.0, style(word[0].1));
            write!(svg, "<text x='{x:.1}' y='{y}' textLength='{length:.1}' {style}>{text}</text>")
                .unwrap();
        }
        svg.push('\n');
    }
    svg + "</svg>\n"
}

fn style(cell: &Cell) -> String {
    let colour = match cell.fgcolor() {
        Color::Idx(index) => PALETTE[usize::from(index % 8)],
        _ => FOREGROUND,
    };
    let bold = if cell.bold() { " font-weight='bold'" } else { "" };
    format!("fill='{colour}'{bold}{}", if cell.dim() { " opacity='.55'" } else { "" })
}
