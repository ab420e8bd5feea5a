-- Which words each message holds, by `messages.n`. It keeps neither the text nor positions in it.
-- The words arrive split and lowercased, and the `ascii` tokenizer leaves them so.
CREATE VIRTUAL TABLE IF NOT EXISTS search USING fts5(
    words, content = '', contentless_delete = 1, detail = none, tokenize = 'ascii'
);
