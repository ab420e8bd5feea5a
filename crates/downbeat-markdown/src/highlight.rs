//! Code as tokens of a few classes, which each front colours in its own way.

use std::sync::LazyLock;
use std::time::Instant;

use serde::Serialize;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxReference, SyntaxSet};

use crate::limits;

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_newlines);

/// The first rule that fits a scope gives its class.
static RULES: LazyLock<Vec<(Scope, Option<TokenClass>)>> = LazyLock::new(|| {
    use TokenClass::{Added, Comment, Constant, Function, Keyword, Removed, String, Type};
    let rules = [
        ("comment meta.diff.header", Some(Comment)),
        ("string", Some(String)),
        ("constant.numeric constant.language", Some(Constant)),
        ("keyword.operator.word", Some(Keyword)),
        ("keyword.operator meta.interpolation meta.template.expression", None),
        ("keyword storage entity.name.tag markup.heading meta.diff.range", Some(Keyword)),
        ("entity.name.function support.function support.macro variable.function", Some(Function)),
        ("entity.name entity.other support.type support.class", Some(Type)),
        ("markup.inserted", Some(Added)),
        ("markup.deleted", Some(Removed)),
    ];
    let scopes = |(names, class): (&'static str, _)| {
        names.split(' ').filter_map(move |name| Some((Scope::new(name).ok()?, class)))
    };
    rules.into_iter().flat_map(scopes).collect()
});

/// A run of code with one colour.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = CodeToken))]
#[non_exhaustive]
pub struct Token {
    /// The code.
    pub text: String,
    /// What it is, unless it is plain.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub class: Option<TokenClass>,
}

/// What a token is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = CodeTokenClass))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TokenClass {
    /// A comment.
    Comment,
    /// A string.
    String,
    /// A number, or a word such as `true`.
    Constant,
    /// A keyword.
    Keyword,
    /// The name of a function or a macro.
    Function,
    /// The name of a type.
    Type,
    /// A line that a patch adds.
    Added,
    /// A line that a patch removes.
    Removed,
}

/// The tokens of each line of `code`, without its newline. Together they are exactly the line.
///
/// `language` is a name, an extension or a file's path. Code in an unknown one is plain, and so is
/// code past a [limit](limits).
pub fn highlight(code: &str, language: &str) -> Vec<Vec<Token>> {
    colour(code, language, &mut Budget::default()).lines
}

/// How much colouring one call has done.
#[derive(Default)]
pub(crate) struct Budget {
    bytes: usize,
    began: Option<Instant>,
}

impl Budget {
    fn allows(&mut self, line: &str) -> bool {
        self.bytes += line.len() + 1;
        self.bytes <= limits::COLOURED_BYTES
            && self.began.get_or_insert_with(Instant::now).elapsed() < limits::COLOURING_TIME
    }
}

pub(crate) struct Coloured {
    pub lines: Vec<Vec<Token>>,
    /// How many of the first lines are not needed to colour the lines that may follow.
    pub behind: usize,
}

pub(crate) fn colour(code: &str, language: &str, budget: &mut Budget) -> Coloured {
    let mut lexer = syntax_of(language).map(Lexer::new);
    let mut lines = Vec::new();
    // The latest line ends, of those near the end, that are outside everything and outside text.
    let (mut at_top, mut in_code) = (None, None);
    let mut left = code.len();
    for line in code.split_terminator('\n') {
        let fits = line.len() <= limits::COLOURED_LINE_BYTES;
        let lexed = lexer.as_mut().filter(|_| fits && budget.allows(line));
        let plain = || Vec::from_iter(token(line, None));
        lines.push(lexed.and_then(|lexer| lexer.line(line)).unwrap_or_else(plain));

        left = left.saturating_sub(line.len() + 1);
        if let Some(lexer) = lexer.as_ref().filter(|_| left <= limits::CODE_CONTEXT_BYTES) {
            at_top = (lexer.scopes.len() <= 1).then_some(lines.len()).or(at_top);
            in_code = (!lexer.is_in_text()).then_some(lines.len()).or(in_code);
        }
    }
    let is_short = lexer.is_some() && code.len() <= limits::CODE_CONTEXT_BYTES;
    let behind = at_top.or(is_short.then_some(0)).or(in_code).unwrap_or(lines.len());
    Coloured { lines, behind }
}

fn syntax_of(language: &str) -> Option<&'static SyntaxReference> {
    let name = language.rsplit('/').next()?.to_ascii_lowercase();
    let find = |name: &str| {
        SYNTAXES.find_syntax_by_token(match name {
            "console" | "shell" => "sh",
            "csharp" => "cs",
            "golang" => "go",
            "jsonc" | "jsonl" => "json",
            "jsx" => "tsx",
            other => other,
        })
    };
    match name.as_str() {
        "" | "plain" | "plaintext" | "text" | "txt" => None,
        name => find(name).or_else(|| find(name.rsplit_once('.')?.1)),
    }
}

fn token(text: &str, class: Option<TokenClass>) -> Option<Token> {
    (!text.is_empty()).then(|| Token { text: text.to_owned(), class })
}

struct Lexer {
    state: ParseState,
    scopes: ScopeStack,
}

impl Lexer {
    fn new(syntax: &SyntaxReference) -> Self {
        Self { state: ParseState::new(syntax), scopes: ScopeStack::new() }
    }

    /// `None` if the syntax is at fault, which costs the line only its colours.
    fn line(&mut self, line: &str) -> Option<Vec<Token>> {
        let changes = self.state.parse_line(&format!("{line}\n"), &SYNTAXES).ok()?;
        let mut tokens = Vec::new();
        let mut done = 0;
        for (offset, change) in changes {
            let offset = offset.clamp(done, line.len());
            self.add(&mut tokens, line.get(done..offset)?);
            self.scopes.apply(&change).ok()?;
            done = offset;
        }
        self.add(&mut tokens, line.get(done..)?);
        Some(tokens)
    }

    fn add(&self, tokens: &mut Vec<Token>, text: &str) {
        let class = self.class();
        match tokens.last_mut() {
            Some(last) if last.class == class => last.text.push_str(text),
            _ => tokens.extend(token(text, class)),
        }
    }

    /// The class of the innermost scope that has a rule.
    fn class(&self) -> Option<TokenClass> {
        let rule = |scope: &Scope| RULES.iter().find(|(prefix, _)| prefix.is_prefix_of(*scope));
        self.scopes.as_slice().iter().rev().find_map(rule)?.1
    }

    fn is_in_text(&self) -> bool {
        matches!(self.class(), Some(TokenClass::Comment | TokenClass::String))
    }
}
