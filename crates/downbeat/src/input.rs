//! Prompts and attachments, read from files and stdin in bounded memory.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use downbeat_domain::{Attachment, Encoding, ErrorCode, PromptContent, limits};

use crate::exit::Refusal;
use crate::terminal::{self, paint};
use crate::text;

/// What the longest prompt takes as UTF-16 with a BOM.
const PROMPT_FILE_BYTES: usize = 2 * limits::PROMPT_BYTES + 2;

/// Where a command's prompt comes from.
#[derive(clap::Args)]
pub struct PromptArgs {
    /// What the agent should do; `-` reads it from stdin
    prompt: Option<String>,
    /// Read the prompt from a file
    #[arg(short, long, value_name = "FILE", conflicts_with = "prompt")]
    file: Option<PathBuf>,
}

impl PromptArgs {
    /// The prompt, from stdin if none was given.
    pub fn required(self) -> Result<String> {
        self.optional()?.map_or_else(|| checked(from_stdin()?), Ok)
    }

    pub fn optional(self) -> Result<Option<String>> {
        let prompt = match (self.prompt, self.file) {
            (Some(prompt), _) if prompt != "-" => prompt,
            (_, Some(file)) if file != Path::new("-") => {
                let file = text::expand_home(&file);
                read_prompt(&file.display().to_string(), File::open(&file))?
            }
            (None, None) => return Ok(None),
            _ => from_stdin()?,
        };
        checked(prompt).map(Some)
    }
}

/// The files at `paths`, as they are now.
pub fn attachments(paths: &[PathBuf]) -> Result<Vec<Attachment>> {
    let mut room = limits::ATTACHMENT_BYTES;
    let attach = |path: &PathBuf| {
        let path = absolute(path)?;
        let too_large = || {
            let limit = limits::ATTACHMENT_BYTES >> 20;
            let message = format!("with {path} the attachments are over {limit} MiB; send fewer");
            Refusal::new(ErrorCode::LimitExceeded, message)
        };
        let bytes = read_at_most(room, &path, File::open(&path))?.ok_or_else(too_large)?;
        let attachment = attachment(path.clone(), &bytes);
        room = room.checked_sub(attachment.size()).ok_or_else(too_large)?;
        Ok(attachment)
    };
    paths.iter().map(attach).collect()
}

/// `path` made absolute for the daemon, which works in another folder.
pub fn absolute(path: &Path) -> Result<String> {
    let unusable = |why: &dyn std::fmt::Display| {
        Refusal::invalid(format!("cannot use the path {}: {why}", path.display()))
    };
    let absolute =
        std::path::absolute(text::expand_home(path)).map_err(|error| unusable(&error))?;
    Ok(absolute.into_os_string().into_string().map_err(|_| unusable(&"it is not valid Unicode"))?)
}

fn attachment(path: String, bytes: &[u8]) -> Attachment {
    let guess = mime_guess::from_path(&path).first_raw();
    let as_text = text::decode(bytes.to_vec()).ok();
    // A PDF may be all ASCII, and is still no text.
    match as_text.filter(|text| !text.starts_with("%PDF-")) {
        Some(text) => {
            // By its name alone, a TypeScript file would be a video.
            let media_type = guess.filter(|guess| guess.starts_with("text/"));
            Attachment::new(path, media_type.unwrap_or("text/plain").into(), Encoding::Text, text)
        }
        None => {
            let media_type = guess.unwrap_or("application/octet-stream").into();
            Attachment::new(path, media_type, Encoding::Base64, BASE64_STANDARD.encode(bytes))
        }
    }
}

fn checked(prompt: String) -> Result<String> {
    let content = PromptContent::new(prompt);
    content.check()?;
    Ok(content.text)
}

fn from_stdin() -> Result<String> {
    if io::stdin().is_terminal() {
        terminal::print_stderr(paint::dim("Type the prompt, and end it with Ctrl-D."));
    }
    stdin_text()
}

/// All of stdin, read as a prompt is.
pub fn stdin_text() -> Result<String> {
    read_prompt("stdin", Ok(io::stdin().lock()))
}

fn read_prompt(name: &str, source: io::Result<impl Read>) -> Result<String> {
    let bytes = read_at_most(PROMPT_FILE_BYTES, name, source)?.ok_or_else(|| {
        let limit = limits::PROMPT_BYTES >> 20;
        let message =
            format!("the prompt in {name} is over {limit} MiB; name a file in it instead");
        Refusal::new(ErrorCode::LimitExceeded, message)
    })?;
    let text = text::decode(bytes)
        .map_err(|error| Refusal::invalid(format!("cannot read {name}: {error}")))?;
    Ok(text.replace("\r\n", "\n"))
}

/// All of `source`, or `None` if it holds more than `limit` bytes.
fn read_at_most(
    limit: usize,
    name: &str,
    source: io::Result<impl Read>,
) -> Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    source
        .and_then(|source| source.take(limit as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| Refusal::invalid(format!("cannot read {name}: {error}")))?;
    Ok((bytes.len() <= limit).then_some(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_binary_file_of_24_mib_is_taken_and_one_more_byte_is_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let attach = |size| {
            file.as_file().set_len(size).unwrap();
            attachments(&[file.path().to_owned()]).map(|files| files[0].size())
        };
        assert_eq!(attach(24 << 20).unwrap(), 24 << 20);
        assert!(attach((24 << 20) + 1).unwrap_err().to_string().contains("over 24 MiB"));
    }
}
