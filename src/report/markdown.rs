//! Markdown in which users' text stays text, on a page and in a CI log.

use crate::sys::inert;

/// A code span that is safe in a table.
pub fn code(text: impl ToString) -> String {
    let text = inert(&text.to_string()).replace('\n', " ").replace('`', "'");
    format!("`{}`", text.replace("\\|", "\\ |").replace('|', "\\|"))
}

/// An indented code block, which nothing in it can end.
pub fn block(text: &str) -> String {
    inert(text.trim_end()).lines().map(|line| format!("    {line}").trim_end().to_owned() + "\n").collect()
}

/// A heading and a table. Empty if there are no rows.
pub fn table<const N: usize>(heading: &str, columns: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: String = rows.into_iter().map(|cells| format!("| {} |\n", cells.join(" | "))).collect();
    if rows.is_empty() {
        return rows;
    }
    format!("\n### {heading}\n\n| {} |\n|{}\n{rows}", columns.join(" | "), " --- |".repeat(N))
}

pub fn duration(milliseconds: u64) -> String {
    let seconds = milliseconds / 1000;
    match seconds {
        0 => format!("{milliseconds} ms"),
        1..60 => super::run_events::seconds(milliseconds),
        60..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
        _ => format!("{} h {} min", seconds / 3600, seconds / 60 % 60),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn users_text_stays_text() {
        assert_eq!(code("a|b`<i>\n##vso[x]"), "`a\\|b'<i> ##vso [x]`");
        assert_eq!(block("```\n  ::error::x\r\n\u{1b}[0my"), "    ```\n      : :error::x\n    y\n");
    }

    #[test]
    fn the_unit_suits_the_duration() {
        assert_eq!([999, 1500, 61_000, 3_720_000].map(duration), ["999 ms", "1.5 s", "1 min 1 s", "1 h 2 min"]);
    }
}
