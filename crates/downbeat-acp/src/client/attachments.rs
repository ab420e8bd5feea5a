//! Decides how each attachment of a prompt reaches the agent.
//!
//! # Invariant: an attachment is never dropped unseen
//!
//! `embeddedContext` does not say which types an agent reads, and the known ones drop or garble the
//! rest. So a file is embedded only if the model can read it. Otherwise the agent gets its path, if
//! the same bytes are still there, or the prompt is refused with the cause.

use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use downbeat_domain::{Attachment, Encoding, Failure, FailureCode};
use downbeat_ports::PromptCall;
use serde_json::{Value, json};

use super::wire::file_uri;
use crate::{Profile, limits};

/// The images that models read.
const MODEL_IMAGES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const PDF: &str = "application/pdf";

/// An attachment whose content has been looked at.
pub struct File {
    attachment: Attachment,
    /// Whether this machine has the same bytes at its path.
    is_on_disk: bool,
}

/// Takes the attachments out of `call`, and inspects them off the async threads.
pub async fn take_files(call: &mut PromptCall) -> Vec<File> {
    let attachments = std::mem::take(&mut call.content.attachments);
    if attachments.is_empty() {
        return Vec::new();
    }
    crate::off_thread(|| attachments.into_iter().map(File::inspect).collect()).await
}

impl File {
    fn inspect(mut attachment: Attachment) -> Self {
        if attachment.encoding == Encoding::Text {
            let is_on_disk = holds(&attachment.path, attachment.data.as_bytes());
            return Self { attachment, is_on_disk };
        }
        // Base64 in another dialect is passed on as it came.
        let Ok(bytes) = BASE64_STANDARD.decode(&attachment.data) else {
            return Self { attachment, is_on_disk: false };
        };
        let is_on_disk = holds(&attachment.path, &bytes);
        // A provider refuses an image whose type is wrong, and a file's name often lies.
        if let Some(real) = infer::get(&bytes).map(|found| found.mime_type())
            && (is_image_or_pdf(real) || is_image_or_pdf(&attachment.media_type))
        {
            real.clone_into(&mut attachment.media_type);
        }
        if !is_image_or_pdf(&attachment.media_type)
            && let Ok(text) = String::from_utf8(bytes)
            && !text.contains('\0')
        {
            attachment.encoding = Encoding::Text;
            attachment.data = text;
        }
        Self { attachment, is_on_disk }
    }

    /// The block that tells the agent where to read the file.
    fn reference(&self, profile: Option<Profile>) -> Value {
        let Attachment { path, media_type, .. } = &self.attachment;
        if profile.is_none_or(Profile::passes_on_links) {
            let uri = file_uri(path);
            json!({ "type": "resource_link", "uri": uri, "name": path, "mimeType": media_type })
        } else {
            text_block(&format!("\n\nThe file {path:?} is attached. Read it from that path."))
        }
    }

    fn embedded(&self, field: &str) -> Value {
        let Attachment { path, media_type, data, .. } = &self.attachment;
        let resource = json!({ "uri": file_uri(path), "mimeType": media_type, field: data });
        json!({ "type": "resource", "resource": resource })
    }
}

fn is_image_or_pdf(media_type: &str) -> bool {
    media_type.starts_with("image/") || media_type == PDF
}

/// Whether `path` is a regular file with exactly these bytes.
fn holds(path: &str, bytes: &[u8]) -> bool {
    let path = Path::new(path);
    path.is_absolute()
        && path.metadata().is_ok_and(|file| file.is_file() && file.len() == bytes.len() as u64)
        && std::fs::read(path).is_ok_and(|found| found == bytes)
}

/// `command`, with the paths of `files` as further arguments.
fn command_with_paths(command: &str, files: &[File]) -> Result<String, Failure> {
    files.iter().try_fold(command.to_owned(), |command, file| {
        let path = &file.attachment.path;
        match file.is_on_disk {
            true => Ok(format!("{command} {path:?}")),
            false => Err(FailureCode::Unsupported.because(format!(
                "this agent takes no attachment with a slash command; send {path} with a plain prompt"
            ))),
        }
    })
}

fn text_block(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

/// What an agent accepts in a prompt besides text and links.
#[derive(Debug, Clone, Copy, Default)]
pub struct PromptCapabilities {
    images: bool,
    audio: bool,
    files: bool,
    profile: Option<Profile>,
}

impl PromptCapabilities {
    pub fn read(capabilities: &Value, profile: Option<Profile>) -> Self {
        let has = |name: &str| capabilities["promptCapabilities"][name] == true;
        Self { images: has("image"), audio: has("audio"), files: has("embeddedContext"), profile }
    }

    /// The content blocks of a prompt: its preamble, its text, and its `files`.
    pub fn blocks(self, call: PromptCall, files: &[File]) -> Result<Vec<Value>, Failure> {
        let is_command = call.content.command().is_some();
        let text = if is_command { call.content.text.trim() } else { &call.content.text };
        if is_command
            && !files.is_empty()
            && self.profile.is_some_and(Profile::needs_commands_alone)
        {
            return command_with_paths(text, files).map(|command| vec![text_block(&command)]);
        }
        let texts = call.preamble.iter().map(String::as_str).chain([text]);
        let mut blocks: Vec<_> = texts.map(text_block).collect();
        let first_file = blocks.len();
        for file in files {
            blocks.push(self.block(file)?);
        }

        // While the message is too long, the largest file that the agent can open goes by its path.
        let mut sizes: Vec<_> = blocks.iter().map(|block| block.to_string().len() + 1).collect();
        let mut replaceable: Vec<_> = (first_file..).zip(files).collect();
        replaceable.retain(|(_, file)| file.is_on_disk);
        replaceable.sort_by_key(|&(index, _)| sizes[index]);
        while sizes.iter().sum::<usize>() > limits::PROMPT_MESSAGE_BYTES {
            let Some((index, file)) = replaceable.pop() else { break };
            blocks[index] = file.reference(self.profile);
            sizes[index] = blocks[index].to_string().len() + 1;
        }
        let size: usize = sizes.iter().sum();
        if size > limits::PROMPT_MESSAGE_BYTES && self.profile.is_some_and(Profile::limits_messages)
        {
            return Err(FailureCode::Unsupported.because(format!(
                "the prompt takes {:.1} MiB once it is encoded, and the agent takes at most 32; put \
                 the large parts in files in its folder, and name those in the prompt",
                size as f64 / f64::from(1 << 20)
            )));
        }
        Ok(blocks)
    }

    fn block(self, file: &File) -> Result<Value, Failure> {
        let Attachment { path, media_type, encoding, data, .. } = &file.attachment;
        let media = |kind: &str| json!({ "type": kind, "mimeType": media_type, "data": data });
        let reads_pdf = self.files && self.profile.is_some_and(Profile::reads_embedded_pdf);
        Ok(match encoding {
            Encoding::Text if self.files => file.embedded("text"),
            Encoding::Text => text_block(&format!("{path}:\n\n{data}")),
            _ if self.images && MODEL_IMAGES.contains(&media_type.as_str()) => media("image"),
            _ if self.audio && media_type.starts_with("audio/") => media("audio"),
            _ if reads_pdf && media_type == PDF => file.embedded("blob"),
            _ if file.is_on_disk => file.reference(self.profile),
            _ if self.profile.is_some_and(|known| known != Profile::Shell) => {
                return Err(FailureCode::Unsupported.because(format!(
                    "the agent can read a file of type {media_type} only from its own disk, and \
                     {path} is not there as it was attached; put it in the agent's folder, and \
                     name it in the prompt"
                )));
            }
            // Of any other agent, only what it declares is known.
            _ if self.images && media_type.starts_with("image/") => media("image"),
            _ if self.files => file.embedded("blob"),
            _ if path.starts_with('/') => file.reference(self.profile),
            _ => {
                return Err(FailureCode::Unsupported.because(format!(
                    "the agent takes no {media_type} attachment; put {path} in its folder instead"
                )));
            }
        })
    }
}
