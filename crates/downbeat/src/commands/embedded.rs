//! Running a command from inside `chat` or `top`, so that it has the same flags and words there.

use clap::Parser;

use super::{Cli, Context};
use crate::terminal::{self, clean};

impl Context {
    /// Runs `downbeat WORDS…` on the same daemon. Returns what it printed, or why it failed.
    ///
    /// It must be a command that reads no input and follows no turn.
    pub async fn embed(&self, words: Vec<String>) -> Result<String, String> {
        let Self { store, url, token_file, workspace, .. } = self;
        let given = match Cli::try_parse_from(["downbeat".to_owned()].into_iter().chain(words)) {
            Ok(given) => given,
            Err(usage) if usage.use_stderr() => {
                return Err(usage.to_string().trim_start_matches("error: ").to_owned());
            }
            Err(help) => return Ok(clean::text(&help.to_string())),
        };
        let cli = Cli {
            store: store.clone(),
            url: url.clone(),
            token_file: token_file.clone(),
            workspace: workspace.clone(),
            ..given
        };
        match tokio::task::spawn_blocking(|| terminal::captured(|| cli.execute())).await {
            Ok((Ok(_), printed)) => Ok(printed),
            Ok((Err(error), _)) => Err(format!("{error:#}")),
            Err(error) => Err(error.to_string()),
        }
    }
}
