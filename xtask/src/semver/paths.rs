//! Writes the source of `released-api`: one line for each documented item of the release.
//!
//! The macros that the lines call are explained in that package.

use std::collections::BTreeSet;
use std::fs;

use anyhow::Result;
use serde_json::Value;

use super::rustdoc::ApiDocs;
use crate::checkout::RELEASE;

pub fn render(release: &ApiDocs) -> Result<String> {
    let mut source = format!(
        "//! Every documented item of {RELEASE}. Written by `cargo xtask semver --write-paths`.\n"
    );
    for name in release.libraries()? {
        let library = Library(serde_json::from_slice(&fs::read(release.file(&name))?)?);
        let mut lines = BTreeSet::new();
        library.add_item(&name, library.item(&library.0["root"]), &mut lines);
        source.push('\n');
        source.extend(lines.into_iter().map(|line| line + "\n"));
    }
    Ok(source)
}

/// The rustdoc of one crate.
struct Library(Value);

impl Library {
    /// The item `id`, which is `null` if it belongs to another crate.
    fn item(&self, id: &Value) -> &Value {
        &self.0["index"][id.to_string()]
    }

    fn items<'a>(&'a self, ids: &'a Value) -> impl Iterator<Item = &'a Value> {
        ids.as_array().into_iter().flatten().map(|id| self.item(id))
    }

    fn add_item(&self, path: &str, item: &Value, lines: &mut BTreeSet<String>) {
        let inner = &item["inner"];
        if let Some(module) = inner.get("module") {
            self.add_module(path, module, lines);
        } else if let Some(definition) = inner.get("struct").filter(|it| !is_generic(it)) {
            let fields = self.fields(item, &definition["kind"]["plain"]["fields"]);
            lines.insert(format!("a_struct!({path}, {fields}{});", self.methods(definition)));
        } else if let Some(definition) = inner.get("enum").filter(|it| !is_generic(it)) {
            let variants = self.variants(item, definition);
            lines.insert(format!("an_enum!({path}, {variants}{});", self.methods(definition)));
        } else if let Some(definition) = inner.get("trait").filter(|it| !is_generic(it)) {
            let members = self.items(&definition["items"]).filter(|it| !is_hidden(it));
            lines.insert(format!("a_trait!({path}{});", nameable(members)));
        } else {
            lines.insert(format!("an_item!({path});"));
        }
    }

    fn add_module(&self, path: &str, module: &Value, lines: &mut BTreeSet<String>) {
        for member in self.items(&module["items"]).filter(|it| is_documented(it)) {
            let Some(export) = member["inner"].get("use") else {
                self.add_item(&format!("{path}::{}", name(member)), member, lines);
                continue;
            };
            let target = self.item(&export["id"]);
            if export["is_glob"] == true {
                self.add_item(path, target, lines);
            } else if !is_hidden(target) {
                self.add_item(&format!("{path}::{}", name(export)), target, lines);
            }
        }
    }

    /// A pattern of the named fields. It ends in `..` unless others can build the whole `owner`.
    fn fields(&self, owner: &Value, ids: &Value) -> String {
        let mut names: Vec<_> =
            self.items(ids).filter(|it| is_documented_field(it)).map(name).collect();
        if ids.as_array().is_none_or(|all| all.len() != names.len()) || is_non_exhaustive(owner) {
            names.push("..");
        }
        format!("{{ {} }}", names.join(", "))
    }

    /// A pattern for each variant, and `_` unless others can match the whole enum.
    fn variants(&self, owner: &Value, definition: &Value) -> String {
        let pattern = |variant: &Value| {
            let fields = &variant["inner"]["variant"]["kind"]["struct"]["fields"];
            format!("{} {}", name(variant), self.fields(variant, fields))
        };
        let variants = || self.items(&definition["variants"]);
        let mut patterns: Vec<_> = variants().filter(|it| !is_hidden(it)).map(pattern).collect();
        if is_non_exhaustive(owner) || variants().any(is_hidden) {
            patterns.push("| _".to_owned());
        }
        format!("[{}]", patterns.join(" "))
    }

    /// The inherent methods and constants of a type.
    fn methods(&self, definition: &Value) -> String {
        let blocks = self.items(&definition["impls"]).filter(|it| !is_hidden(it));
        let inherent = blocks.map(|it| &it["inner"]["impl"]).filter(|it| it["trait"].is_null());
        nameable(inherent.flat_map(|it| self.items(&it["items"])).filter(|it| is_documented(it)))
    }
}

/// The names of those `members` that an expression can name without type arguments.
fn nameable<'a>(members: impl Iterator<Item = &'a Value>) -> String {
    let is_value = |member: &&Value| {
        let function = member["inner"].get("function");
        function.map_or(member["inner"].get("assoc_const").is_some(), |it| !is_generic(it))
    };
    members.filter(is_value).map(|member| format!(", {}", name(member))).collect()
}

fn name(item: &Value) -> &str {
    item["name"].as_str().unwrap_or_default()
}

fn is_documented(item: &Value) -> bool {
    item["visibility"] == "public" && !is_hidden(item)
}

/// The fields of a variant have the visibility `default`, and are public.
fn is_documented_field(field: &Value) -> bool {
    is_documented(field) || (field["visibility"] == "default" && !is_hidden(field))
}

fn is_hidden(item: &Value) -> bool {
    item["attrs"].to_string().contains("doc(hidden)")
}

fn is_non_exhaustive(item: &Value) -> bool {
    item["attrs"].as_array().is_some_and(|all| all.iter().any(|it| it == "non_exhaustive"))
}

/// Whether it has a type parameter. Lifetimes are inferred, so they do not count.
fn is_generic(definition: &Value) -> bool {
    let mut parameters = definition["generics"]["params"].as_array().into_iter().flatten();
    parameters.any(|parameter| parameter["kind"].get("lifetime").is_none())
}
