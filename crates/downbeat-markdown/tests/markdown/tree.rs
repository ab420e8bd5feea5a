use downbeat_markdown::{Block, TokenClass, highlight, limits, parse};

use crate::outline;

#[track_caller]
fn check(cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        assert_eq!(outline(&parse(text)), *expected, "{text:?}");
    }
}

#[test]
fn text_means_what_it_means_on_github() {
    check(&[
        ("- a\n\t- b\n\t\t- c", "ul(li(p(a)ul(li(p(b)ul(li(p(c)))))))"),
        ("1.\ta\n\n\tb", "ol1(li(p(a)p(b)))"),
        ("[a][1] [1]\n\n[1]: https://a.test", "p(a[https://a.test](a) a[https://a.test](1))"),
        (
            "<https://a.test> www.b.test.",
            "p(a[https://a.test](https://a.test) a[http://www.b.test](www.b.test).)",
        ),
        ("me@a.test", "p(a[mailto:me@a.test](me@a.test))"),
        ("(https://a.test/x_(y))", "p((a[https://a.test/x_(y)](https://a.test/x_(y))))"),
        ("[a](https://a.test/((b))?c[]=1)", "p(a[https://a.test/((b))?c[]=1](a))"),
        ("a\n\n    *b*\n\n    c", "p(a)pre(*b*\n\nc)"),
        ("&lt;b&gt; &amp; &copy; &#35; `&amp;`", "p(<b> & © # code(&amp;))"),
        ("*`a`* **`b*`** _c `_` d_", "p(em(code(a)) strong(code(b*)) em(c code(_) d))"),
        ("snake_case_name, 2 * 3 * 4, \\*x\\* ~~y~~", "p(snake_case_name, 2 * 3 * 4, *x* del(y))"),
        ("A\n==\n### B\n***", "h1(A)h3(B)hr"),
        ("- [x] a\n- [ ] b", "ul(done(p(a))todo(p(b)))"),
        ("> [!WARNING]\n> a", "Warning(p(a))"),
        ("a[^1]\n\n[^1]: b c", "p(asup(1))p(sup(1) b c)"),
        (
            "x\n| a | b |\r\n|--|-:|\r\n| 1 \\| 2 | 3 |",
            "p(x)table(tr(th(a)th(b))tr(td(1 | 2)td(3)))",
        ),
        ("```\n# still\n\n**streaming", "pre(# still\n\n**streaming)"),
    ]);
}

#[test]
fn no_text_becomes_markup_or_loads_anything() {
    check(&[
        ("<script>\nx()\n</script>", "p(<script>\nx()\n</script>)"),
        ("a Vec<String> <!-- b -->", "p(a Vec<String> <!-- b -->)"),
        (
            "[a](javascript:x) [b](JAVA&#115;CRIPT:x)",
            "p(span[javascript:x](a) span[JAVAsCRIPT:x](b))",
        ),
        (
            "<data:x> [a](//a.test) [`f`](f.rs)",
            "p(span[data:x](data:x) span[//a.test](a) span[f.rs](code(f)))",
        ),
        ("![a](https://a.test/b.png)", "p(a[https://a.test/b.png](Image: a))"),
        ("[![a](https://a.test/b.png)](https://c.test)", "p(a[https://c.test](Image: a))"),
    ]);
}

#[test]
fn text_past_a_limit_is_kept_but_plain() {
    for unit in ["> ", "- ", "[", "*a ", "**a ", "a`", "|", "[a](", "![", "<", "[^a]: "] {
        let shown = outline(&parse(&format!("{}end{}", unit.repeat(5000), " a*".repeat(5000))));
        assert!(shown.contains("end"), "{unit}");
        let depth = shown.matches("quote(").count() + shown.matches("ul(").count();
        assert!(depth <= limits::NESTING, "{unit}");
    }
    let empty_cells = format!("{}\n{}\n{}", "|a".repeat(500), "|-".repeat(500), "b\n".repeat(900));
    for text in [empty_cells, "# a\n".repeat(limits::TEXT_BYTES / 4 + 1)] {
        assert!(outline(&parse(&text)) == format!("p({})", text.trim_end()));
    }
    let address = format!("[a](https://{})", "b".repeat(limits::ADDRESS_BYTES));
    assert_eq!(outline(&parse(&address)), "p(a)");
}

fn classes(code: &str, language: &str) -> Vec<(String, TokenClass)> {
    let tokens = highlight(code, language).into_iter().flatten();
    tokens.filter_map(|token| Some((token.text, token.class?))).collect()
}

#[test]
fn code_is_coloured_by_a_name_an_extension_or_a_path() {
    use TokenClass::{Added, Comment, Constant, Function, Keyword, Removed, String};
    let code = "fn a() { b(\"c\", 1) } /* d\r\n\né */";
    let expected =
        [("fn", Keyword), ("a", Function), ("b", Function), ("\"c\"", String), ("1", Constant)];
    let expected = expected.into_iter().chain([("/* d\r", Comment), ("é */", Comment)]);
    let expected: Vec<_> = expected.map(|(text, class)| (text.to_owned(), class)).collect();
    for language in ["rust", "RS", "src/a.b/main.rs"] {
        assert_eq!(classes(code, language), expected, "{language}");
    }
    assert_eq!(classes(code, "no such language"), []);
    assert_eq!(classes("-a\n+b", "diff"), [("-a".into(), Removed), ("+b".into(), Added)]);

    let [Block::Code { language, lines, .. }] = &parse("```rust,no_run\nfn a\n```")[..] else {
        panic!("not one block of code");
    };
    assert_eq!((language.as_str(), lines[0][0].class), ("rust", Some(Keyword)));
}

#[test]
fn code_past_a_limit_is_whole_but_plain() {
    let comment = |bytes: usize| format!("//{}", "a".repeat(bytes - 2));
    let longest = comment(limits::COLOURED_LINE_BYTES);
    assert_eq!(classes(&longest, "rust").len(), 1);
    assert_eq!(classes(&comment(limits::COLOURED_LINE_BYTES + 1), "rust"), []);

    let lines = highlight(&format!("{longest}\n").repeat(200), "rust");
    assert_eq!(lines.len(), 200);
    assert_eq!((lines[199][0].text.as_str(), lines[199][0].class), (longest.as_str(), None));
}
