//! Reading what the editor sends.

use downbeat_domain::{Attachment, Encoding, Error, ErrorCode, PromptContent, Result};
use downbeat_ports::McpServer;
use serde_json::Value;

pub fn text<'a>(params: &'a Value, name: &str) -> Result<&'a str> {
    params[name].as_str().ok_or_else(|| invalid(format!("`{name}` must be a string")))
}

/// A prompt's blocks as its text and its attachments.
pub fn content(blocks: &Value) -> Result<PromptContent> {
    let mut content = PromptContent::default();
    for block in items(blocks) {
        match text(block, "type")? {
            "text" => content.text.push_str(text(block, "text")?),
            "resource_link" => mention(&mut content.text, text(block, "uri")?),
            "image" => {
                let name = block["uri"].as_str().unwrap_or("image");
                content.attachments.push(file(name, block, Encoding::Base64, "data")?);
            }
            "resource" => {
                let resource = &block["resource"];
                let uri = text(resource, "uri")?;
                mention(&mut content.text, uri);
                content.attachments.push(match resource["text"].is_string() {
                    true => file(uri, resource, Encoding::Text, "text")?,
                    false => file(uri, resource, Encoding::Base64, "blob")?,
                });
            }
            other => return Err(invalid(format!("a prompt cannot hold {other:?} content"))),
        }
    }
    content.check().map(|()| content)
}

/// The editor's MCP servers. Only those on stdio were asked for.
pub fn mcp_servers(params: &Value) -> Result<Vec<McpServer>> {
    let read = |spec: &Value| {
        let name = text(spec, "name")?;
        let program = text(spec, "command")
            .map_err(|_| invalid(format!("the MCP server {name:?} must be one on stdio")))?;
        let arguments = items(&spec["args"]).filter_map(Value::as_str);
        let variables =
            items(&spec["env"]).map(|pair| Ok((text(pair, "name")?, text(pair, "value")?)));
        let mut server = McpServer::default();
        server.name = name.into();
        server.command = [program].into_iter().chain(arguments).map(Into::into).collect();
        server.environment = variables.collect::<Result<_>>()?;
        Ok(server)
    };
    items(&params["mcpServers"]).map(read).collect()
}

/// Editors cut a sentence into blocks around each file that it names.
fn mention(text: &mut String, uri: &str) {
    text.push_str(&format!("[@{}]({uri})", uri.rsplit('/').next().unwrap_or(uri)));
}

fn file(uri: &str, source: &Value, encoding: Encoding, field: &str) -> Result<Attachment> {
    let usual = if encoding == Encoding::Text { "text/plain" } else { "application/octet-stream" };
    let media_type = source["mimeType"].as_str().unwrap_or(usual);
    let path = percent_encoding::percent_decode_str(uri.strip_prefix("file://").unwrap_or(uri));
    let (path, data) = (path.decode_utf8_lossy(), text(source, field)?);
    Ok(Attachment::new(path.into(), media_type.into(), encoding, data.into()))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn invalid(message: String) -> Error {
    ErrorCode::InvalidArgument.because(message)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_mentioned_file_stays_in_its_sentence_and_is_attached() {
        let resource = json!({ "uri": "file:///src/my%20lib.rs", "text": "fn f() {}" });
        let prompt = content(&json!([
            { "type": "text", "text": "Explain " },
            { "type": "resource", "resource": resource },
            { "type": "text", "text": " briefly" },
        ]))
        .unwrap();
        assert_eq!(prompt.text, "Explain [@my%20lib.rs](file:///src/my%20lib.rs) briefly");
        let [file] = &prompt.attachments[..] else { panic!("{prompt:?}") };
        assert_eq!((&*file.path, &*file.data), ("/src/my lib.rs", "fn f() {}"));
    }
}
