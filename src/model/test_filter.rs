//! A filter in the language of `dotnet test --filter`: conditions on a test's properties, joined by `&` and `|`.

use std::{fmt, iter::Peekable, str::FromStr, vec};

use serde::{Deserialize, Serialize};

use super::{TestId, project::TestFramework};

const FULL_NAME: &str = "FullyQualifiedName";
/// The characters that a value holds only after a backslash.
const SYNTAX: &str = r"\()&|=!~";
const DEEPEST_NESTING: usize = 100;

/// It prints as text that every runner with this language reads in the same way.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum TestFilter {
    Condition { property: String, comparison: Comparison, value: String },
    All(Vec<TestFilter>),
    Any(Vec<TestFilter>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equals,
    Differs,
    Contains,
    Lacks,
}

/// What a filter can ask of one test case.
pub struct TestFacts<'a> {
    pub framework: TestFramework,
    pub class: &'a str,
    pub method: &'a str,
    pub display_name: &'a str,
    /// Names and values. A category is a trait with the name `Category`.
    pub traits: Vec<(&'a str, &'a str)>,
}

impl TestFilter {
    /// Matches the tests whose full name holds one of these texts.
    pub fn any_name(texts: &[String]) -> Self {
        let contains = |text: &String| Self::name_contains(text.clone());
        Self::joined(texts.iter().map(contains).collect(), Self::Any)
    }

    pub fn and(self, other: Self) -> Self {
        Self::All(vec![self, other])
    }

    /// Letter case does not count. A test that lacks a property differs from every value of it.
    pub fn matches(&self, test: &TestFacts) -> bool {
        match self {
            Self::All(parts) => parts.iter().all(|part| part.matches(test)),
            Self::Any(parts) => parts.iter().any(|part| part.matches(test)),
            Self::Condition { property, comparison, value } => {
                let wanted = value.to_lowercase();
                let mut values = test.values(property).into_iter().map(|value| value.to_lowercase());
                match comparison {
                    Comparison::Equals => values.any(|value| value == wanted),
                    Comparison::Differs => values.all(|value| value != wanted),
                    Comparison::Contains => values.any(|value| value.contains(&wanted)),
                    Comparison::Lacks => values.all(|value| !value.contains(&wanted)),
                }
            }
        }
    }

    fn name_contains(value: String) -> Self {
        Self::Condition { property: FULL_NAME.to_owned(), comparison: Comparison::Contains, value }
    }

    fn joined(mut parts: Vec<Self>, join: fn(Vec<Self>) -> Self) -> Self {
        if parts.len() == 1 { parts.remove(0) } else { join(parts) }
    }
}

impl TestFacts<'_> {
    /// Each framework's adapter knows its own set of properties, and takes any other name for that of a trait.
    fn values(&self, property: &str) -> Vec<String> {
        use TestFramework::*;
        let of_trait = |wanted: &str| {
            let named = self.traits.iter().filter(|(name, _)| name.to_lowercase() == wanted);
            named.map(|(_, value)| (*value).to_owned()).collect()
        };
        match (property.to_lowercase().as_str(), self.framework) {
            ("fullyqualifiedname", _) => vec![TestId::qualified_name(self.class, self.method)],
            ("displayname", XunitV2 | XunitV3 | TUnit) => vec![self.display_name.to_owned()],
            ("name", MsTest | NUnit | TUnit) => vec![self.method.to_owned()],
            ("classname", MsTest | TUnit) => vec![self.class.to_owned()],
            ("testcategory", MsTest | NUnit | TUnit) => of_trait("category"),
            ("category", MsTest) => Vec::new(),
            (name, _) => of_trait(name),
        }
    }
}

impl Comparison {
    fn sign(self) -> &'static str {
        match self {
            Self::Equals => "=",
            Self::Differs => "!=",
            Self::Contains => "~",
            Self::Lacks => "!~",
        }
    }
}

impl fmt::Display for TestFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (parts, sign) = match self {
            Self::Condition { property, comparison, value } => {
                return write!(f, "{}{}{}", escaped(property), comparison.sign(), escaped(value));
            }
            Self::All(parts) => (parts, "&"),
            Self::Any(parts) => (parts, "|"),
        };
        let operand = |part: &Self| match part {
            Self::Condition { .. } => part.to_string(),
            _ => format!("({part})"),
        };
        f.write_str(&Vec::from_iter(parts.iter().map(operand)).join(sign))
    }
}

fn escaped(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if SYNTAX.contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

impl From<TestFilter> for String {
    fn from(filter: TestFilter) -> Self {
        filter.to_string()
    }
}

impl TryFrom<String> for TestFilter {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl FromStr for TestFilter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // `dotnet test` hands the filter to MSBuild, for which people write a comma in this way.
        let text = text.replace("%2C", ",").replace("%2c", ",");
        let mut parser = Parser { tokens: tokens(&text)?.into_iter().peekable() };
        let filter = parser.any(0)?;
        match parser.tokens.next() {
            None => Ok(filter),
            stray => Err(unexpected("`&`, `|` or the end", stray)),
        }
    }
}

#[derive(PartialEq, Eq)]
enum Token {
    /// One of `(`, `)`, `&` and `|`.
    Mark(char),
    Compare(Comparison),
    Text(String),
}

fn tokens(filter: &str) -> Result<Vec<Token>, String> {
    let mut tokens = Vec::new();
    let mut text = String::new();
    let mut characters = filter.chars();
    while let Some(character) = characters.next() {
        let token = match character {
            '(' | ')' | '&' | '|' => Token::Mark(character),
            '=' => Token::Compare(Comparison::Equals),
            '~' => Token::Compare(Comparison::Contains),
            '!' => match characters.next() {
                Some('=') => Token::Compare(Comparison::Differs),
                Some('~') => Token::Compare(Comparison::Lacks),
                _ => return Err(r"`!` must start `!=` or `!~`; in a value, write `\!`".to_owned()),
            },
            '\\' => {
                let literal = characters.next().filter(|&next| SYNTAX.contains(next));
                text.push(literal.ok_or_else(|| format!("a backslash must stand before one of {SYNTAX}"))?);
                continue;
            }
            _ => {
                text.push(character);
                continue;
            }
        };
        end_text(&mut text, &mut tokens)?;
        tokens.push(token);
    }
    end_text(&mut text, &mut tokens)?;
    Ok(tokens)
}

fn end_text(text: &mut String, tokens: &mut Vec<Token>) -> Result<(), String> {
    let word = text.trim();
    if word.contains(char::is_control) {
        return Err(format!("{word:?} holds a line break or another control character"));
    }
    if !word.is_empty() {
        tokens.push(Token::Text(word.to_owned()));
    }
    text.clear();
    Ok(())
}

struct Parser {
    tokens: Peekable<vec::IntoIter<Token>>,
}

impl Parser {
    fn any(&mut self, depth: usize) -> Result<TestFilter, String> {
        let mut parts = vec![self.all(depth)?];
        while self.tokens.next_if_eq(&Token::Mark('|')).is_some() {
            parts.push(self.all(depth)?);
        }
        Ok(TestFilter::joined(parts, TestFilter::Any))
    }

    fn all(&mut self, depth: usize) -> Result<TestFilter, String> {
        let mut parts = vec![self.operand(depth)?];
        while self.tokens.next_if_eq(&Token::Mark('&')).is_some() {
            parts.push(self.operand(depth)?);
        }
        Ok(TestFilter::joined(parts, TestFilter::All))
    }

    fn operand(&mut self, depth: usize) -> Result<TestFilter, String> {
        match self.tokens.next() {
            Some(Token::Text(text)) => self.condition(text),
            Some(Token::Mark('(')) if depth == DEEPEST_NESTING => {
                Err(format!("parentheses may nest {DEEPEST_NESTING} deep at most"))
            }
            Some(Token::Mark('(')) => {
                let inner = self.any(depth + 1)?;
                match self.tokens.next() {
                    Some(Token::Mark(')')) => Ok(inner),
                    other => Err(unexpected("`)`", other)),
                }
            }
            other => Err(unexpected("a condition such as Category=Fast", other)),
        }
    }

    /// Text with no comparison after it is a part of a test's name.
    fn condition(&mut self, first: String) -> Result<TestFilter, String> {
        let Some(&Token::Compare(comparison)) = self.tokens.peek() else {
            return Ok(TestFilter::name_contains(first));
        };
        self.tokens.next();
        match self.tokens.next() {
            Some(Token::Text(value)) => Ok(TestFilter::Condition { property: first, comparison, value }),
            other => Err(unexpected(&format!("a value after `{first}{}`", comparison.sign()), other)),
        }
    }
}

fn unexpected(wanted: &str, found: Option<Token>) -> String {
    let sign = match found {
        None => return format!("expected {wanted}, but the filter ends"),
        Some(Token::Text(text)) => return format!("expected {wanted}, but found `{text}`"),
        Some(Token::Mark(mark)) => mark.to_string(),
        Some(Token::Compare(comparison)) => comparison.sign().to_owned(),
    };
    format!("expected {wanted}, but found `{sign}`; in a value, write `{}`", escaped(&sign))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: &str) -> TestFilter {
        text.parse().unwrap()
    }

    #[test]
    fn a_filter_prints_as_it_was_meant() {
        for (typed, printed) in [
            ("Cart", "FullyQualifiedName~Cart"),
            (" A = 1 | B != two words & C !~ 3", "A=1|(B!=two words&C!~3)"),
            ("((A=1|B=2))&C~3", "(A=1|B=2)&C~3"),
            (r"Name=Rows\(1%2C\\\)", r"Name=Rows\(1,\\\)"),
        ] {
            assert_eq!(parsed(typed).to_string(), printed);
            assert_eq!(parsed(printed), parsed(typed));
        }
    }

    #[test]
    fn a_malformed_filter_is_refused_with_its_fault() {
        for (typed, fault) in [
            ("", "expected a condition"),
            ("A=1&", "the filter ends"),
            ("A==1", "expected a value after `A=`"),
            ("(A=1", "expected `)`"),
            ("Name=Rows(1)", r"write `\(`"),
            ("!Slow", "`!` must start"),
            (r"A=b\c", "a backslash"),
            ("A=b\nc", "line break"),
            (&"(".repeat(100_000), "100 deep"),
        ] {
            let error = typed.parse::<TestFilter>().unwrap_err();
            assert!(error.contains(fault), "{error}");
        }
    }

    #[test]
    fn each_framework_has_its_own_properties() {
        let matches = |framework, filter: &str| {
            let traits = vec![("Category", "Slow"), ("Category", "Db"), ("Owner", "Ann")];
            let test = TestFacts { framework, class: "Shop.Cart", method: "Adds", display_name: "it adds", traits };
            parsed(filter).matches(&test)
        };
        for filter in ["cart.adds", "category=db&Owner~an", "Size!=Big", "Size=Big|DisplayName=It adds"] {
            assert!(matches(TestFramework::XunitV3, filter), "{filter}");
        }
        for filter in ["Category!=Slow", "Category!~low", "FullyQualifiedName=Adds", "TestCategory=Slow", "Name=Adds"] {
            assert!(!matches(TestFramework::XunitV3, filter), "{filter}");
        }
        assert!(matches(TestFramework::MsTest, "TestCategory=Slow&Name=Adds&ClassName=Shop.Cart&Category!=Slow"));
        assert!(matches(TestFramework::TUnit, "TestCategory=Slow&Category=Db"));
    }
}
