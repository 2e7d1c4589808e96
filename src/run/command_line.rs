//! Splits a command line into words, as .NET does on every system when it starts a program.

use std::iter;

pub fn split(line: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut is_quoted = false;
    let mut chars = line.chars().peekable();
    while let Some(next) = chars.next() {
        if next.is_ascii_whitespace() && !is_quoted {
            words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        match next {
            '\\' => {
                // Backslashes escape only a quote, and each other on the way to one.
                let mut count = 1 + iter::from_fn(|| chars.next_if_eq(&'\\')).count();
                let mut escaped = None;
                if chars.peek() == Some(&'"') {
                    escaped = chars.next_if(|_| count % 2 == 1);
                    count /= 2;
                }
                word.extend(iter::repeat_n('\\', count).chain(escaped));
            }
            '"' if is_quoted && chars.next_if_eq(&'"').is_some() => word.push('"'),
            '"' => is_quoted = !is_quoted,
            other => word.push(other),
        }
    }
    words.extend(word);
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_group_words_and_backslashes_escape_only_quotes() {
        assert_eq!(split(" --filter \"A=very slow\"\r\n\t--x=\"\" \"\""), ["--filter", "A=very slow", "--x=", ""]);
        assert_eq!(split(r#"a\b\\ "c d\\" e\"f "g""h""#), [r"a\b\\", r"c d\", "e\"f", "g\"h"]);
    }
}
