//! Odd and damaged input, for the fuzz tests beside each parser.
//!
//! Random bytes seldom get past a parser's first line, so these start from input that is valid
//! and harm it a little: in its structure with [`damaged`], and in its bytes with [`garbled`].

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

/// The deepest nesting that `serde_json` reads.
const DEEPEST: usize = 127;

/// The same cases in every run, unless `PROPTEST_CASES` or `PROPTEST_RNG_SEED` asks for others.
pub fn config() -> ProptestConfig {
    let mut config = ProptestConfig { failure_persistence: None, ..ProptestConfig::default() };
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(0);
    }
    config
}

/// Text of the kinds that trip parsers. It names no program, host or existing path.
pub fn text() -> impl Strategy<Value = String> {
    const PIECES: &[&str] = &[
        "",
        " ",
        "\n",
        "\r",
        "\0",
        "\u{1b}[2J",
        "\u{feff}",
        "\u{202e}",
        "é",
        "İ",
        "🎺",
        "\"",
        "'",
        "\\",
        "`",
        "```",
        "%",
        "%ff",
        "*",
        "**",
        "[",
        "{",
        "=",
        "#",
        "$(",
        "0",
        "-1",
        "1e999",
        "ms",
        "h",
        "zq",
        "null",
    ];
    let pieces = || vec(select(PIECES), 0..4).prop_map(|pieces| pieces.concat());
    let long = (pieces(), 1..1500_usize).prop_map(|(text, times)| text.repeat(times));
    prop_oneof![8 => pieces(), 1 => long]
}

/// Any JSON value, with a liking for the ends of each range.
pub fn value() -> impl Strategy<Value = Value> {
    let edges = json!([null, true, false, 0, 1, -1, 0.5, 65_536, 1e308, -1e308, 5e-324]);
    let limits = [json!(u32::MAX), json!(i64::MAX), json!(i64::MIN), json!(u64::MAX)];
    let edges = Vec::from_iter(edges.as_array().into_iter().flatten().cloned().chain(limits));
    let leaf = prop_oneof![select(edges), text().prop_map(Value::from)];
    let shallow = leaf.prop_recursive(2, 6, 3, |inner| {
        let object = vec((text(), inner.clone()), 0..3).prop_map(Value::from_iter);
        prop_oneof![vec(inner, 0..3).prop_map(Value::from), object]
    });
    let nested = |depth| (0..depth).fold(json!(0), |inner, _| Value::Array(vec![inner]));
    prop_oneof![15 => shallow, 1 => (DEEPEST - 10..=DEEPEST).prop_map(nested)]
}

/// One of `samples`, with up to three of its parts replaced, removed or copied over another.
pub fn damaged(samples: Vec<Value>) -> impl Strategy<Value = Value> {
    let harm = prop_oneof![
        4 => value().prop_map(Harm::Replace),
        1 => Just(Harm::Remove),
        1 => any::<Index>().prop_map(Harm::CopyFrom),
    ];
    (select(samples), vec((any::<Index>(), harm), 0..4)).prop_map(|(mut sample, harms)| {
        for (place, harm) in harms {
            harm.apply(&mut sample, place);
        }
        sample
    })
}

/// Those bytes, with up to three short stretches overwritten, added or cut out.
pub fn garbled(bytes: impl Strategy<Value = Vec<u8>>) -> impl Strategy<Value = Vec<u8>> {
    let patch = prop_oneof![vec(any::<u8>(), 0..3), text().prop_map(String::into_bytes)];
    (bytes, vec((any::<Index>(), 0..4_usize, patch), 0..4)).prop_map(|(mut bytes, patches)| {
        for (place, length, patch) in patches {
            let start = place.index(bytes.len() + 1);
            bytes.splice(start..bytes.len().min(start + length), patch);
        }
        bytes
    })
}

/// The JSON of a [`damaged`] sample, which now and then is [`garbled`] too.
pub fn json_bytes(samples: Vec<Value>) -> impl Strategy<Value = Vec<u8>> {
    let bytes = || damaged(samples.clone()).prop_map(|value| value.to_string().into_bytes());
    prop_oneof![5 => bytes(), 1 => garbled(bytes())]
}

#[derive(Debug, Clone)]
enum Harm {
    Replace(Value),
    Remove,
    CopyFrom(Index),
}

impl Harm {
    fn apply(self, whole: &mut Value, place: Index) -> Option<()> {
        let mut pointers = Vec::new();
        list_parts(whole, "", &mut pointers);
        let pointer = (!pointers.is_empty()).then(|| place.get(&pointers))?;
        *whole.pointer_mut(pointer)? = match self {
            Self::Replace(value) => value,
            Self::CopyFrom(source) => whole.pointer(source.get::<String>(&pointers))?.clone(),
            Self::Remove => {
                let (parent, key) = pointer.rsplit_once('/')?;
                return match whole.pointer_mut(parent)? {
                    Value::Array(items) => key.parse().ok().map(|at| items.remove(at)).map(drop),
                    object => object.as_object_mut()?.remove(key).map(drop),
                };
            }
        };
        Some(())
    }
}

/// Adds the JSON pointer of every part of `value`, which is at `pointer`.
fn list_parts(value: &Value, pointer: &str, pointers: &mut Vec<String>) {
    let items = value.as_array().into_iter().flatten().enumerate();
    let items = items.map(|(index, item)| (index.to_string(), item));
    let fields = value.as_object().into_iter().flatten();
    for (key, part) in items.chain(fields.map(|(key, field)| (key.clone(), field))) {
        let pointer = format!("{pointer}/{key}");
        list_parts(part, &pointer, pointers);
        pointers.push(pointer);
    }
}
