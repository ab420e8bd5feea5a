//! Text that was not sent when a chat ended, kept in the home until that session's next chat.

use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Context as _, Result, bail};
use downbeat_domain::{ClientRequestId, SessionName};
use serde::{Deserialize, Serialize};
use tokio::fs;

use crate::commands::Context;
use crate::home::Home;

#[derive(Clone, Serialize, Deserialize)]
pub struct Draft {
    pub text: String,
    /// The request id under which it may have arrived.
    pub key: Option<ClientRequestId>,
}

pub struct Drafts {
    home: Home,
    file: PathBuf,
}

impl Drafts {
    /// Those of the session `name`, or of a new one in this folder.
    pub fn of(context: &Context, name: Option<&SessionName>) -> Self {
        let folder = || std::env::current_dir().unwrap_or_default().display().to_string();
        let owner = name.map_or_else(folder, SessionName::to_string);
        let daemon = context.url.as_deref().unwrap_or_default();
        let digest = ClientRequestId::derived([daemon, context.workspace.as_str(), &owner]);
        let file = context.home.dir().join("drafts").join(format!("{digest}.json"));
        Self { home: context.home.clone(), file }
    }

    pub async fn take(&self) -> Result<Vec<Draft>> {
        let drafts = self.read().await?;
        if !drafts.is_empty() {
            fs::remove_file(&self.file).await?;
        }
        Ok(drafts)
    }

    /// Adds `drafts` to any that another chat has left.
    pub async fn keep(&self, drafts: &[Draft]) -> Result<()> {
        if drafts.is_empty() {
            return Ok(());
        }
        let all = [&self.read().await?, drafts].concat();
        let written = self.write_aside("new", &serde_json::to_vec(&all)?).await?;
        fs::File::open(&written).await?.sync_all().await?;
        Ok(fs::rename(written, &self.file).await?)
    }

    /// Has the person change `text` in their own editor.
    pub async fn edit(&self, text: String) -> Result<String> {
        let named = ["VISUAL", "EDITOR"].into_iter().filter_map(|name| std::env::var(name).ok());
        let editor = named.into_iter().find(|it| !it.is_empty()).unwrap_or_else(|| "vi".into());
        let file = self.write_aside("md", text.as_bytes()).await?;
        let mut shell = tokio::process::Command::new("sh");
        let status = shell.arg("-c").arg(format!("{editor} \"$0\"")).arg(&file).status().await?;
        let edited = crate::text::decode(fs::read(&file).await?);
        let edited = edited.with_context(|| format!("cannot read {}", file.display()))?;
        fs::remove_file(&file).await?;
        if !status.success() {
            bail!("{editor} ended with {status}, so the prompt is as it was");
        }
        Ok(edited.trim_end().replace("\r\n", "\n"))
    }

    async fn read(&self) -> Result<Vec<Draft>> {
        let drafts = match fs::read(&self.file).await {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            json => {
                json.map_err(anyhow::Error::from).and_then(|it| Ok(serde_json::from_slice(&it)?))
            }
        };
        drafts.with_context(|| format!("cannot read the drafts in {}", self.file.display()))
    }

    /// Writes a file of this process beside the drafts, where no other user can read it.
    async fn write_aside(&self, extension: &str, content: &[u8]) -> Result<PathBuf> {
        self.home.prepare()?;
        fs::create_dir_all(self.home.dir().join("drafts")).await?;
        let file = self.file.with_extension(format!("{}.{extension}", std::process::id()));
        fs::write(&file, content).await?;
        Ok(file)
    }
}
