#![doc = include_str!("../README.md")]

mod convert;
mod highlight;
pub mod limits;
mod parse;
mod stream;
pub mod terminal;
mod tree;

pub use self::highlight::{Token, TokenClass, highlight};
pub use self::parse::parse;
pub use self::stream::Stream;
pub use self::tree::{Align, Block, Inline, Item};
