//! `nodes`.

use anyhow::Result;
use downbeat_domain::{NodeId, NodeView};

use super::Context;
use crate::display::{self, units};
use crate::exit::Exit;
use crate::terminal::{Table, clean, paint};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  downbeat nodes\n  downbeat nodes --lose build-2")]
pub struct Args {
    /// First give up this unreachable node: its open turns end as execution_status_unknown
    #[arg(long, value_name = "NODE")]
    lose: Option<NodeId>,
}

pub async fn nodes(context: &Context, args: Args) -> Result<Exit> {
    let client = context.client().await?;
    let nodes = match args.lose {
        Some(node) => client.lose_node(node).await?,
        None => client.nodes().await?,
    };
    let none = "this daemon has its store to itself; nodes share one with --store";
    context.print_list(&nodes, none, || {
        Table::new(["NODE", "STATUS", "AGENTS", "TURNS", "STARTED", "SEEN"], nodes.iter().map(row))
    })
}

fn row(node: &NodeView) -> [String; 6] {
    [
        paint::bold(clean::line(node.name.as_str())),
        display::node_status(node.status),
        node.agents.to_string(),
        node.open_turns.to_string(),
        format!("{} ago", units::age(node.started_at)),
        format!("{} ago", units::age(node.seen_at)),
    ]
}
