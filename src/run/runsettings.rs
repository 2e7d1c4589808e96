//! A .runsettings file: the project's own, if it has one, with etp's filter added.

use camino::Utf8Path;
use quick_xml::escape::escape;

use crate::{
    model::project::TestFramework,
    sys::{self, Element, Error, Result},
};

const TEST_CASE_FILTER: [&str; 2] = ["RunConfiguration", "TestCaseFilter"];
const NUNIT_WHERE: [&str; 2] = ["NUnit", "Where"];
const PATH_LISTS: [[&str; 2]; 2] = [["RunConfiguration", "TestAdaptersPaths"], ["MSTest", "SettingsFile"]];

pub struct RunSettings(Element);

impl Default for RunSettings {
    fn default() -> Self {
        Self(Element { name: "RunSettings".to_owned(), ..Element::default() })
    }
}

impl RunSettings {
    pub fn read(path: &Utf8Path) -> Result<Self> {
        let root = Element::parse(&sys::read_settings_bytes(path)?);
        let root = root.map_err(|error| Error::file(path, format!("{error}; correct the file and try again")))?;
        let mut settings = Self(root);
        // The runner gets a copy in another folder, and these paths start from the file.
        for [section, key] in PATH_LISTS {
            let Some(list) = settings.get([section, key]) else { continue };
            let from_file = |entry: &str| {
                if entry.starts_with('%') {
                    entry.to_owned()
                } else {
                    path.with_file_name("").join(entry.replace('\\', "/")).into_string()
                }
            };
            let paths = Vec::from_iter(list.split(';').map(str::trim).filter(|it| !it.is_empty()).map(from_file));
            settings.set(section, key, &paths.join(";"));
        }
        Ok(settings)
    }

    /// Takes a `Section.Key=value` that is a filter, which on the command line would replace etp's. False for any other.
    pub fn take_inline_filter(&mut self, setting: &str) -> bool {
        let Some((name, value)) = setting.split_once('=') else { return false };
        let filter = [TEST_CASE_FILTER, NUNIT_WHERE].into_iter().find(|filter| filter.join(".") == name.trim());
        if let Some([section, key]) = filter {
            self.set(section, key, value);
        }
        filter.is_some()
    }

    pub fn has_filter_for(&self, framework: TestFramework) -> bool {
        self.get(TEST_CASE_FILTER).is_some() || framework == TestFramework::NUnit && self.get(NUNIT_WHERE).is_some()
    }

    pub fn test_case_filter(&self) -> Option<&str> {
        self.get(TEST_CASE_FILTER)
    }

    pub fn narrow_test_cases(&mut self, filter: &str) {
        self.narrow(TEST_CASE_FILTER, "&", filter);
    }

    /// Moves a `TestCaseFilter` into `Where`, so that `narrow_nunit` takes effect.
    pub fn restate_for_nunit(&mut self) {
        // With these the adapter may leave the filter to VSTest, which ignores letter case.
        let is_set = |key: &str| self.get(["NUnit", key]).is_some();
        if is_set("UseNUnitFilter") || is_set("DiscoveryMethod") {
            return;
        }
        let Some(filter) = self.get(TEST_CASE_FILTER).and_then(as_nunit_where) else { return };
        self.set(NUNIT_WHERE[0], NUNIT_WHERE[1], &filter);
        child(&mut self.0, TEST_CASE_FILTER[0]).children.retain(|element| !element.is(TEST_CASE_FILTER[1]));
    }

    /// NUnit ignores this if there is a `TestCaseFilter` too, and then runs all that a full run would.
    pub fn narrow_nunit(&mut self, filter: &str) {
        self.narrow(NUNIT_WHERE, " and ", filter);
    }

    pub fn set(&mut self, section: &str, key: &str, value: &str) {
        child(child(&mut self.0, section), key).text = value.to_owned();
    }

    pub fn find(&self, path: &[&str]) -> Option<&Element> {
        path.iter().try_fold(&self.0, |parent, name| parent.child(name))
    }

    /// The element at the path, which is made if it is missing.
    pub fn element(&mut self, path: &[&str]) -> &mut Element {
        path.iter().fold(&mut self.0, |parent, name| child(parent, name))
    }

    pub fn to_xml(&self) -> String {
        xml(&self.0)
    }

    fn narrow(&mut self, [section, key]: [&str; 2], and: &str, filter: &str) {
        if !filter.is_empty() {
            let both = self.get([section, key]).map(|user| format!("({user}){and}({filter})"));
            self.set(section, key, both.as_deref().unwrap_or(filter));
        }
    }

    fn get(&self, [section, key]: [&str; 2]) -> Option<&str> {
        Some(self.0.child(section)?.child(key)?.text.trim()).filter(|text| !text.is_empty())
    }
}

/// What NUnit's adapter makes of a `TestCaseFilter`. None unless each value is a plain word.
fn as_nunit_where(filter: &str) -> Option<String> {
    const SYNTAX: [char; 4] = ['(', ')', '&', '|'];
    let mut restated = String::new();
    for piece in filter.split_inclusive(SYNTAX) {
        let term = piece.trim_end_matches(SYNTAX).trim();
        if !term.is_empty() {
            // A parenthesis straight after a name opens the arguments of a case.
            restated.push_str(&nunit_term(term).filter(|_| !piece.ends_with('('))?);
        }
        restated.push_str(match piece.chars().next_back() {
            Some('(') => "(",
            Some(')') => ")",
            Some('&') => " and ",
            Some('|') => " or ",
            _ => "",
        });
    }
    Some(restated)
}

fn nunit_term(term: &str) -> Option<String> {
    let operators = [("!=", "!="), ("!~", "!~"), ("=", "=="), ("~", "=~")];
    let split = operators.into_iter().find_map(|(theirs, own)| Some((term.split_once(theirs)?, own)));
    let ((key, value), operator) = split.unwrap_or((("FullyQualifiedName", term), "=~"));
    let key = match key.trim() {
        "FullyQualifiedName" => "test",
        "Name" => "name",
        "TestCategory" | "Category" => "cat",
        // Any other key names a property, unless it is one of NUnit's own words, which are in lower case.
        property if property.starts_with(char::is_uppercase) && property.chars().all(char::is_alphanumeric) => property,
        _ => return None,
    };
    let value = value.trim();
    let is_plain = !value.is_empty() && value.chars().all(|c| c.is_alphanumeric() || "_-.+`:/,".contains(c));
    let value = if operator.ends_with('~') { value.replace('.', r"\\.").replace('+', r"\\+") } else { value.into() };
    is_plain.then(|| format!("{key}{operator}'{value}'"))
}

fn child<'a>(parent: &'a mut Element, name: &str) -> &'a mut Element {
    let index = parent.children.iter().position(|child| child.is(name)).unwrap_or_else(|| {
        parent.children.push(Element { name: name.to_owned(), ..Element::default() });
        parent.children.len() - 1
    });
    &mut parent.children[index]
}

fn xml(Element { name, attributes, children, text }: &Element) -> String {
    let attributes: String = attributes.iter().map(|(key, value)| format!(" {key}=\"{}\"", escape(value))).collect();
    format!("<{name}{attributes}>{}{}</{name}>", escape(text), children.iter().map(xml).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nunit_gets_the_users_filter_in_its_own_language() {
        let restated = |filter: &str| {
            let mut settings = RunSettings::default();
            settings.narrow_test_cases(filter);
            settings.restate_for_nunit();
            settings.narrow_nunit("class=='C'");
            settings
        };
        let categories = restated("TestCategory != Slow & (Category=A|Category=B)");
        assert_eq!(categories.get(TEST_CASE_FILTER), None);
        assert_eq!(categories.get(NUNIT_WHERE), Some("(cat!='Slow' and (cat=='A' or cat=='B')) and (class=='C')"));
        assert_eq!(
            restated("Shop.Sums+Inner|FullyQualifiedName!~Slow&Name=Adds&Priority!=1").get(NUNIT_WHERE),
            Some(r"(test=~'Shop\\.Sums\\+Inner' or test!~'Slow' and name=='Adds' and Priority!='1') and (class=='C')")
        );
        for other in ["Name=Adds(1)", "class=A", "Category=Very slow", r"Category=A\|B"] {
            assert_eq!(restated(other).get(TEST_CASE_FILTER), Some(other));
        }
    }

    #[test]
    fn the_users_settings_and_filter_stay() {
        let own = "<RunSettings><RunConfiguration><TestCaseFilter>A|B</TestCaseFilter></RunConfiguration>\
                   <TestRunParameters><Parameter name='a' value='&lt;'/></TestRunParameters></RunSettings>";
        let mut settings = RunSettings(Element::parse(own.as_bytes()).unwrap());
        settings.narrow_test_cases("C|D");
        assert_eq!(
            Element::parse(settings.to_xml().as_bytes()),
            Element::parse(own.replace("A|B", "(A|B)&amp;(C|D)").as_bytes())
        );
    }
}
