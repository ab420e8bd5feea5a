//! Prompts and attachments, read from files and stdin in bounded memory.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use downbeat_domain::{Attachment, Encoding, ErrorCode, PromptContent, limits};

use crate::exit::Refusal;
use crate::terminal::{self, paint};
use crate::{display, text};

/// What the longest prompt takes as UTF-16 with a BOM.
const PROMPT_FILE_BYTES: usize = 2 * limits::PROMPT_BYTES + 2;

/// Whether the command took a prompt, and has not yet warned of input that it leaves unread.
static OWES_WARNING: AtomicBool = AtomicBool::new(false);

// Where a command's prompt comes from.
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

    /// The prompt and the files at `paths`, where `-` is stdin.
    pub fn with_attachments(self, paths: &[PathBuf]) -> Result<(String, Vec<Attachment>)> {
        let source = self.prompt.as_deref().map(Path::new).or(self.file.as_deref());
        let readers = paths.iter().filter(|path| is_stdin(path)).count();
        if readers + usize::from(source.is_none_or(is_stdin)) > 1 {
            let message = "stdin can be read only once; give `--attach -` once, and the prompt as \
                           an argument or with --file";
            return Err(Refusal::invalid(message).into());
        }
        Ok((self.required()?, attachments(paths)?))
    }

    pub fn optional(self) -> Result<Option<String>> {
        OWES_WARNING.store(true, Ordering::Relaxed);
        let prompt = match (self.prompt, self.file) {
            (Some(prompt), _) if prompt != "-" => prompt,
            (_, Some(file)) if !is_stdin(&file) => {
                let file = text::expand_home(&file);
                read_prompt(&file.display().to_string(), File::open(&file))?
            }
            (None, None) => return Ok(None),
            _ => from_stdin()?,
        };
        checked(prompt).map(Some)
    }
}

/// Warns once if input waits on stdin although the prompt came from elsewhere.
///
/// It never waits for input, since many callers leave stdin open and idle. So it is called again
/// when the command ends, by which time a slow writer has written.
pub fn warn_if_stdin_is_unread() {
    let is_waiting = || rustix::io::ioctl_fionread(io::stdin()).is_ok_and(|bytes| bytes > 0);
    if OWES_WARNING.load(Ordering::Relaxed) && !io::stdin().is_terminal() && is_waiting() {
        OWES_WARNING.store(false, Ordering::Relaxed);
        terminal::print_stderr(display::notice(
            "the input on stdin was not sent; `run --attach -` sends it with a prompt, and `-` as one",
        ));
    }
}

fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

/// The files at `paths`, as they are now. `-` is stdin.
pub fn attachments(paths: &[PathBuf]) -> Result<Vec<Attachment>> {
    let mut room = limits::ATTACHMENT_BYTES;
    let attach = |path: &PathBuf| {
        let is_stdin = is_stdin(path);
        let path = if is_stdin { "stdin".to_owned() } else { absolute(path)? };
        let too_large = || {
            let limit = limits::ATTACHMENT_BYTES >> 20;
            let message = format!("with {path} the attachments are over {limit} MiB; send fewer");
            Refusal::new(ErrorCode::LimitExceeded, message)
        };
        let bytes = match is_stdin {
            true => read_at_most(room, &path, Ok(stdin_after_hint("what to attach"))),
            false => read_at_most(room, &path, File::open(&path)),
        };
        let bytes = bytes?.ok_or_else(too_large)?;
        if is_stdin && bytes.is_empty() {
            return Err(
                Refusal::invalid("stdin is empty, so `--attach -` has nothing to send").into()
            );
        }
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
    read_prompt("stdin", Ok(stdin_after_hint("the prompt")))
}

fn stdin_after_hint(wanted: &str) -> impl Read + use<> {
    if io::stdin().is_terminal() {
        terminal::print_stderr(paint::dim(format!("Type {wanted}, and end it with Ctrl-D.")));
    }
    io::stdin().lock()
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
