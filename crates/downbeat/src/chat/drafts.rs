//! Text that was not sent when a chat ended, kept in the home until that session's next chat.
//!
//! A session's drafts go by its id, so they follow it through a rename and the trash, and they are
//! erased with it.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use downbeat_domain::{ClientRequestId, SessionId, SessionKey, SessionName};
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

/// What one file holds.
#[derive(Default, Serialize, Deserialize)]
struct Kept {
    session: Option<SessionKey>,
    drafts: Vec<Draft>,
}

pub struct Drafts {
    home: Home,
    file: PathBuf,
    /// Their session, if it has been made and is in this home's store.
    session: Option<SessionKey>,
}

impl Drafts {
    pub fn of_session(context: &Context, id: &SessionId) -> Self {
        let session = context.url.is_none().then(|| SessionKey::new(&context.workspace, id));
        Self { session, ..Self::of(context, "session", id.as_str()) }
    }

    /// Those for a session that is yet to be made: as `name`, or else in this folder.
    pub fn of_new_session(context: &Context, name: Option<&SessionName>) -> Self {
        let folder = || std::env::current_dir().unwrap_or_default().display().to_string();
        Self::of(context, "new", &name.map_or_else(folder, SessionName::to_string))
    }

    fn of(context: &Context, kind: &str, owner: &str) -> Self {
        let daemon = context.url.as_deref().unwrap_or_default();
        let digest = ClientRequestId::derived([daemon, context.workspace.as_str(), kind, owner]);
        let file = context.home.drafts_dir().join(format!("{digest}.json"));
        Self { home: context.home.clone(), file, session: None }
    }

    /// Those of each session in the store of `home` that has any.
    pub async fn all_in(home: &Home) -> Result<Vec<(SessionKey, Self)>> {
        let mut entries = match fs::read_dir(home.drafts_dir()).await {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?,
        };
        let mut all = Vec::new();
        while let Some(file) = entries.next_entry().await?.map(|entry| entry.path()) {
            if file.extension().is_none_or(|extension| extension != "json") {
                continue;
            }
            match read(&file).await {
                Ok(Kept { session: None, .. }) => {}
                Ok(Kept { session: Some(key), .. }) => {
                    all.push((key.clone(), Self { home: home.clone(), file, session: Some(key) }));
                }
                Err(error) => tracing::warn!("{error:#}"),
            }
        }
        Ok(all)
    }

    pub async fn take(&self) -> Result<Vec<Draft>> {
        let drafts = read(&self.file).await?.drafts;
        if !drafts.is_empty() {
            self.erase().await?;
        }
        Ok(drafts)
    }

    pub async fn erase(&self) -> Result<()> {
        match fs::remove_file(&self.file).await {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed
                .with_context(|| format!("cannot erase the drafts in {}", self.file.display())),
        }
    }

    /// Adds `drafts` to any that another chat has left.
    pub async fn keep(&self, drafts: &[Draft]) -> Result<()> {
        if drafts.is_empty() {
            return Ok(());
        }
        let drafts = [&read(&self.file).await?.drafts, drafts].concat();
        let all = Kept { session: self.session.clone(), drafts };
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

    /// Writes a file of this process beside the drafts, where no other user can read it.
    async fn write_aside(&self, extension: &str, content: &[u8]) -> Result<PathBuf> {
        self.home.prepare()?;
        fs::create_dir_all(self.home.drafts_dir()).await?;
        let file = self.file.with_extension(format!("{}.{extension}", std::process::id()));
        fs::write(&file, content).await?;
        Ok(file)
    }
}

async fn read(file: &Path) -> Result<Kept> {
    let kept = match fs::read(file).await {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Kept::default()),
        json => json.map_err(anyhow::Error::from).and_then(|it| Ok(serde_json::from_slice(&it)?)),
    };
    kept.with_context(|| format!("cannot read the drafts in {}", file.display()))
}
