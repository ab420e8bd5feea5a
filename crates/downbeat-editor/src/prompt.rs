//! An editor's prompt, as text and attachments.

use downbeat_domain::{Attachment, Encoding, PromptContent};

use crate::acp::{ContentBlock, EmbeddedResourceResource as Resource};
use crate::rpc::{self, Result};

pub fn content(blocks: Vec<ContentBlock>) -> Result<PromptContent> {
    let mut content = PromptContent::default();
    for block in blocks {
        match block {
            ContentBlock::Text(block) => content.text.push_str(&block.text),
            ContentBlock::ResourceLink(link) => content.text.push_str(&mention(&link.uri)),
            ContentBlock::Image(image) => {
                let path = image.uri.as_deref().map_or("image".into(), path_of);
                let image = Attachment::new(path, image.mime_type, Encoding::Base64, image.data);
                content.attachments.push(image);
            }
            ContentBlock::Resource(block) => {
                let (uri, attachment) = attachment(block.resource)?;
                content.text.push_str(&mention(&uri));
                content.attachments.push(attachment);
            }
            _ => return Err(rpc::invalid("a prompt can hold only text, images and resources")),
        }
    }
    content.check().map_err(|error| rpc::invalid(error.message))?;
    Ok(content)
}

/// A link that stands for a resource in the text. Editors cut a sentence around each one.
fn mention(uri: &str) -> String {
    let name = uri.rsplit('/').find(|segment| !segment.is_empty()).unwrap_or(uri);
    format!("[@{name}]({uri})")
}

/// The resource's URI, and its content.
fn attachment(resource: Resource) -> Result<(String, Attachment)> {
    let (uri, media_type, encoding, data) = match resource {
        Resource::TextResourceContents(file) => {
            let media_type = file.mime_type.unwrap_or("text/plain".into());
            (file.uri, media_type, Encoding::Text, file.text)
        }
        Resource::BlobResourceContents(file) => {
            let media_type = file.mime_type.unwrap_or("application/octet-stream".into());
            (file.uri, media_type, Encoding::Base64, file.blob)
        }
        _ => return Err(rpc::invalid("a resource must hold text or a blob")),
    };
    let attachment = Attachment::new(path_of(&uri), media_type, encoding, data);
    Ok((uri, attachment))
}

/// The path, if `uri` names a whole local file. Any other URI stays as it is: a path has no room
/// for its scheme, its host or a selection of lines.
fn path_of(uri: &str) -> String {
    let path = uri.strip_prefix("file://");
    let path = path.filter(|path| path.starts_with('/') && !path.contains(['?', '#']));
    let decoded = path.and_then(|it| percent_encoding::percent_decode_str(it).decode_utf8().ok());
    decoded.unwrap_or(uri.into()).into_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_mentioned_file_stays_in_its_sentence_and_is_attached() {
        let resource = json!({ "uri": "file:///src/my%20lib.rs", "text": "fn f() {}" });
        let blocks = json!([
            { "type": "text", "text": "Explain " },
            { "type": "resource", "resource": resource },
            { "type": "text", "text": " briefly" },
        ]);
        let prompt = content(serde_json::from_value(blocks).unwrap()).unwrap();
        assert_eq!(prompt.text, "Explain [@my%20lib.rs](file:///src/my%20lib.rs) briefly");
        let [file] = &prompt.attachments[..] else { panic!("{prompt:?}") };
        assert_eq!((&*file.path, &*file.data), ("/src/my lib.rs", "fn f() {}"));
    }

    #[test]
    fn a_uri_that_is_no_whole_local_file_stays_as_it_is() {
        for uri in ["https://a.example/b%20c?d", "file:///a.rs#L1:9", "file://host/a", "untitled:1"]
        {
            assert_eq!(path_of(uri), uri);
        }
    }
}
