//! A compile test of the last release's public paths, which `paths.rs` lists.
//!
//! If this does not compile, a program that was written against the release does not either. Bring
//! the item back, by a re-export or an alias if it has moved. Never edit the list.

#![allow(deprecated, unused, unreachable_patterns, reason = "items are only named, never used")]

/// The path exists.
macro_rules! an_item {
    ($path:path) => {
        use $path as _;
    };
}

/// The struct matches the pattern `fields`, and has these methods and constants.
macro_rules! a_struct {
    ($path:path, $fields:tt $(, $member:ident)*) => {
        const _: () = {
            use $path as Released;
            fn check(value: &Released) {
                let Released $fields = value;
                $(let _ = Released::$member;)*
            }
        };
    };
}

/// These patterns cover the enum, and it has these methods and constants.
macro_rules! an_enum {
    ($path:path, [$($variant:ident $fields:tt)* $(| $rest:pat)?] $(, $member:ident)*) => {
        const _: () = {
            use $path as Released;
            fn check(value: &Released) {
                match value {
                    $(Released::$variant $fields => {})*
                    $($rest => {})?
                }
                $(let _ = Released::$member;)*
            }
        };
    };
}

/// The trait has these methods and constants.
macro_rules! a_trait {
    ($path:path $(, $member:ident)*) => {
        const _: () = {
            fn check<T: $path>() {
                $(let _ = T::$member;)*
            }
        };
    };
}

#[rustfmt::skip]
mod paths;
