//! Lists the files of `page/`, so that a new one is embedded without being named anywhere.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=page");
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("page");
    let mut files = files_in(&root)?;
    files.sort();
    let mut table = String::from("&[\n");
    for file in files {
        let path = format!("/{}", file.strip_prefix(&root)?.display());
        let media_type = match file.extension().and_then(|extension| extension.to_str()) {
            Some("html") => "text/html; charset=utf-8",
            Some("js") => "text/javascript; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => continue,
        };
        table.push_str(&format!("({path:?}, {media_type:?}, include_str!({file:?})),\n"));
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("page.rs"), table + "]")?)
}

fn files_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        files.extend(if path.is_dir() { files_in(&path)? } else { vec![path] });
    }
    Ok(files)
}
