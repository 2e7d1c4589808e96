//! The files and lines that stack traces and compiler errors name.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SourcePlace<'a> {
    /// As the machine that compiled it spelled it.
    pub file: &'a str,
    pub line: u32,
}

impl fmt::Display for SourcePlace<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// Innermost first. A frame reads `at Cart.Total() in /src/Cart.cs:line 12`, with those three words in any language.
pub fn places_in_trace(trace: &str) -> impl Iterator<Item = SourcePlace<'_>> {
    trace.lines().filter_map(|frame| {
        let (_, after_method) = frame.split_once(") ")?;
        let (_, place) = after_method.split_once(' ')?;
        let (file, ending) = place.rsplit_once(':')?;
        let line = ending.trim_end().trim_end_matches('.').rsplit(' ').next()?.parse().ok()?;
        Some(SourcePlace { file, line })
    })
}

/// Of `src/Cart.cs(12,5): error CS1002: ; expected`.
pub fn place_of_error(error: &str) -> Option<SourcePlace<'_>> {
    let (origin, _) = error.split_once("): ")?;
    let (file, position) = origin.rsplit_once('(')?;
    Some(SourcePlace { file: file.trim(), line: position.split([',', '-']).next()?.parse().ok()? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_are_read_in_any_language_and_from_any_system() {
        let trace = "   at Xunit.Assert.Equal(Int32 a, Int32 b)\n   at A.B(String c) in /my (old) work/A.cs:line 12\r\n\
                     bei A.C() in C:\\src\\A.cs:Zeile 7.\n--- End of stack trace ---";
        let places = Vec::from_iter(places_in_trace(trace).map(|place| place.to_string()));
        assert_eq!(places, ["/my (old) work/A.cs:12", "C:\\src\\A.cs:7"]);
    }

    #[test]
    fn an_error_names_its_line_or_nothing() {
        let place = place_of_error("src/A (1).cs(12,5): error CS1501: no overload (F): here");
        assert_eq!(place, Some(SourcePlace { file: "src/A (1).cs", line: 12 }));
        assert_eq!(place_of_error("A.csproj : error NU1101: no package (x): y"), None);
    }
}
