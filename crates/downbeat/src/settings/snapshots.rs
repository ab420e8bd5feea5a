//! The `[snapshots]` table.

use downbeat_domain::SnapshotSettings;
use serde::Deserialize;
use toml::Value;

use super::values::PositiveDuration;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SnapshotsEntry {
    enabled: Option<bool>,
    max_file_size: Option<Size>,
    max_size: Option<Size>,
    keep: Option<PositiveDuration>,
    timeout: Option<PositiveDuration>,
}

impl SnapshotsEntry {
    pub fn settings(&self) -> SnapshotSettings {
        let mut settings = SnapshotSettings::default();
        settings.enabled = self.enabled.unwrap_or(settings.enabled);
        settings.max_file_size = self.max_file_size.map_or(settings.max_file_size, |size| size.0);
        settings.max_size = self.max_size.map_or(settings.max_size, |size| size.0);
        settings.keep = self.keep.map_or(settings.keep, |keep| keep.0);
        settings.timeout = self.timeout.map_or(settings.timeout, |timeout| timeout.0);
        settings
    }
}

/// A number of bytes above zero.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
struct Size(u64);

impl TryFrom<Value> for Size {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let bytes = match value {
            Value::String(text) => parse_size::parse_size(text.trim()).ok(),
            Value::Integer(bytes) => bytes.try_into().ok(),
            _ => None,
        };
        bytes
            .filter(|&bytes| bytes > 0)
            .map(Self)
            .ok_or("write a size above zero, such as \"10MB\"")
    }
}
