//! Lists the files of `migrations/` for the crate to embed, so that adding one takes no other edit.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=migrations");
    let mut entries = Vec::new();
    for file in fs::read_dir("migrations")? {
        let file = file?.file_name().to_string_lossy().into_owned();
        let Some(stem) = file.strip_suffix(".sql") else { continue };
        let (version, name) = stem
            .split_once('_')
            .and_then(|(version, name)| Some((version.parse::<u32>().ok()?, name)))
            .ok_or(format!("migrations/{file} must be named like 0001_what_it_does.sql"))?;
        let sql =
            format!(r#"include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/migrations/{file}"))"#);
        entries.push((
            version,
            format!("Script {{ version: {version}, name: {name:?}, sql: {sql} }}"),
        ));
    }
    entries.sort();
    if !entries.iter().zip(1..).all(|((version, _), expected)| *version == expected) {
        return Err("migrations must be numbered from 1, with no gap and no number twice".into());
    }
    let list = entries.into_iter().map(|(_, entry)| entry).collect::<Vec<_>>().join(",\n");
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("migrations.rs"), format!("&[{list}]"))?)
}
