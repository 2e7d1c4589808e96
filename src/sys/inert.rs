//! Keeps text from tests and file names from steering a terminal or a CI agent.

/// Without escape sequences and control characters, and with the marks broken up that CI agents read as commands:
/// `::` at the start of a line, and `##[`, `##vso[` or `##teamcity[` anywhere.
pub fn inert(text: &str) -> String {
    let lines = Vec::from_iter(text.split('\n').map(inert_line));
    lines.join("\n")
}

fn inert_line(line: &str) -> String {
    let visible = anstream::adapter::strip_str(line).flat_map(str::chars);
    let mut inert = String::with_capacity(line.len());
    for character in visible.filter(|&character| !character.is_control() || character == '\t') {
        if character == '[' && ends_in_command(&inert) {
            inert.push(' ');
        }
        inert.push(character);
    }
    if inert.trim_start().starts_with("::") { inert.replacen("::", ": :", 1) } else { inert }
}

/// JSON with the same meaning, in which those marks are written as escapes. They can occur only inside its strings.
pub fn inert_json(json: &str) -> String {
    let mut inert = String::with_capacity(json.len());
    for character in json.chars() {
        let opens_command = character == '[' && ends_in_command(&inert);
        // JSON's own rules have already escaped the control characters that come before these.
        if opens_command || ('\u{7f}'..='\u{9f}').contains(&character) {
            inert += &format!("\\u{:04x}", u32::from(character));
        } else {
            inert.push(character);
        }
    }
    inert
}

fn ends_in_command(text: &str) -> bool {
    text.trim_end_matches(|character: char| character.is_ascii_alphabetic()).ends_with("##")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_command_or_escape_sequence_is_left() {
        let hostile =
            "\u{1b}[31m::error::a\r\n \t::stop::b\r::c\nd #\u{7}#vso[e] ##[f] ##teamcity[g]\u{1b}]0;title\nh\n";
        assert_eq!(inert(hostile), ": :error::a\n \t: :stop::b::c\nd ##vso [e] ## [f] ##teamcity [g]\nh\n");
    }

    #[test]
    fn ordinary_text_is_unchanged() {
        let text = "## Währung [1]\n\tglobal::Shop.Cart #2 [reason]\n\n";
        assert_eq!(inert(text), text);
    }

    #[test]
    fn json_keeps_its_meaning() {
        let value = serde_json::json!({ "a": ["##vso[b] \u{9b}31m ##"], "##": [1] });
        let json = inert_json(&value.to_string());
        assert!(!json.contains("##vso[") && !json.contains('\u{9b}'), "{json}");
        assert_eq!(serde_json::from_str::<serde_json::Value>(&json).unwrap(), value);
    }
}
