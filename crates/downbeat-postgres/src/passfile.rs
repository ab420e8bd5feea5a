//! Passwords from a file such as `~/.pgpass`, as libpq reads it.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// The password of the first line that matches a host, a port, a database and a user.
///
/// # Errors
/// Why the file was not used.
pub(crate) fn password(file: &Path, wanted: [&str; 4]) -> Result<Option<String>, String> {
    let ignored = |why: &dyn std::fmt::Display| format!("{} was ignored: {why}", file.display());
    match fs::metadata(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(ignored(&error)),
        Ok(found) if !found.is_file() => return Err(ignored(&"it is no plain file")),
        Ok(found) if found.mode() & 0o077 != 0 => {
            return Err(ignored(&"others can read it; run chmod 600 on it"));
        }
        Ok(_) => {}
    }
    let text = fs::read(file).map_err(|error| ignored(&error))?;
    Ok(String::from_utf8_lossy(&text).lines().find_map(|line| matching(line, wanted)))
}

fn matching(line: &str, wanted: [&str; 4]) -> Option<String> {
    let mut rest = Some(line).filter(|line| !line.starts_with('#'))?;
    for value in wanted {
        rest = match rest.strip_prefix("*:") {
            Some(after) => after,
            None => Some(field(rest)).filter(|(own, _)| own == value)?.1?,
        };
    }
    Some(field(rest).0)
}

/// The first field of `text` without its escapes, and what follows its colon.
fn field(text: &str) -> (String, Option<&str>) {
    let mut value = String::new();
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match c {
            ':' => return (value, Some(chars.as_str())),
            '\\' => value.push(chars.next().unwrap_or('\\')),
            _ => value.push(c),
        }
    }
    (value, None)
}

#[cfg(test)]
mod tests {
    use super::matching;

    #[test]
    fn a_line_matches_by_value_or_star_and_has_escapes() {
        for (line, password) in [
            (r"\:\:1:5432:app:me:a\:b\\c", Some(r"a:b\c")),
            ("*:*:*:me:any", Some("any")),
            (r"\*:*:*:me:star", None),
            ("*:*:*:you:other", None),
            ("*:*:*:me", None),
        ] {
            assert_eq!(matching(line, ["::1", "5432", "app", "me"]).as_deref(), password, "{line}");
        }
    }
}
