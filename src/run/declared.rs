//! The classes and methods that a test assembly was compiled with.

use std::{
    collections::{HashMap, HashSet},
    iter,
};

use bitflags::bitflags;
use camino::Utf8Path;

use crate::{
    carrier::ecma::{Image, Metadata, Parsed, Row, Table, Token, Type},
    formats::carrier::flag,
    sys,
};

/// Empty for an assembly that cannot be read.
#[derive(Default)]
pub struct Declared {
    /// By CLR name.
    classes: HashMap<String, Class>,
}

#[derive(Default)]
struct Class {
    marks: Marks,
    /// Its base class, if that lies in this assembly.
    base: Option<String>,
    /// Its own, each with the marks of all its overloads.
    methods: HashMap<String, Marks>,
}

bitflags! {
    /// What modifiers and attributes say of a class or method.
    #[derive(Clone, Copy, Default)]
    struct Marks: u8 {
        /// A framework may pass it over: it is not public, or is generic, abstract, static, virtual or explicit.
        const UNUSUAL = 1;
        const TEST = 1 << 1;
        /// MSTest's mark, which counts only in a class with `TEST_CLASS`.
        const TEST_METHOD = 1 << 2;
        const TEST_CLASS = 1 << 3;
        /// NUnit takes its cases, its fixtures or one of its arguments from a source.
        const SOURCED = 1 << 4;
        const OUTSIDE_BASE = 1 << 5;
    }
}

impl Declared {
    pub fn read(assembly: &Utf8Path) -> Self {
        let bytes = sys::read(assembly).unwrap_or_default();
        Image::parse(&bytes).ok().flatten().and_then(|image| Self::of(&image.metadata).ok()).unwrap_or_default()
    }

    /// With no method, whether it has the class. A base class in another assembly may hold any method.
    pub fn may_have(&self, class: &str, method: Option<&String>) -> bool {
        self.lineage(class).any(|class| {
            class.marks.contains(Marks::OUTSIDE_BASE) || method.is_none_or(|name| class.methods.contains_key(name))
        })
    }

    /// Whether it has a test of this name, or with none any test in the class, that every framework would start.
    pub fn has_plain_test(&self, class: &str, method: Option<&String>) -> bool {
        let Some(own) = self.classes.get(class).filter(|own| !own.marks.contains(Marks::UNUSUAL)) else { return false };
        let is_plain = |name: &String| {
            self.method(class, name).is_some_and(|marks| {
                let is_mstest = marks.contains(Marks::TEST_METHOD) && own.marks.contains(Marks::TEST_CLASS);
                !marks.intersects(Marks::UNUSUAL | Marks::SOURCED) && (marks.contains(Marks::TEST) || is_mstest)
            })
        };
        // TUnit inherits tests only where it is asked to, which the plan knows for a method that it names.
        method.map_or_else(|| own.methods.keys().any(is_plain), is_plain) && !self.has_sourced_fixtures(class)
    }

    pub fn has_any_plain_test(&self) -> bool {
        self.classes.keys().any(|class| self.has_plain_test(class, None))
    }

    /// Whether it lacks a test that `other`, the same project built for another framework, has.
    pub fn lacks_test_of(&self, other: &Self, class: &str, method: Option<&String>) -> bool {
        let lacks = |name: &String| self.method(class, name).is_none();
        let is_lacking = match method {
            _ if !self.classes.contains_key(class) => !self.classes.is_empty(),
            Some(name) => lacks(name) && (other.method(class, name).is_some() || !self.may_have(class, method)),
            None => other.lineage(class).flat_map(|class| class.methods.keys()).any(lacks),
        };
        is_lacking && other.may_have(class, method) && !self.has_plain_test(class, method)
    }

    /// Whether the test's cases, or those of all the class's tests, may come from a source, which may be empty.
    pub fn may_have_no_cases(&self, class: &str, method: Option<&String>) -> bool {
        // An attribute of the user's own may be a source too.
        let is_sourced = match method {
            Some(name) => {
                self.method(class, name).map(|marks| marks.contains(Marks::SOURCED) || !marks.contains(Marks::TEST))
            }
            None => {
                let mut methods = self.lineage(class).flat_map(|class| class.methods.values());
                methods.any(|marks| marks.contains(Marks::SOURCED)).then(|| !self.has_plain_test(class, None))
            }
        };
        let is_unseen = || self.lineage(class).any(|class| class.marks.contains(Marks::OUTSIDE_BASE));
        is_sourced.unwrap_or_else(|| method.is_some() && is_unseen())
            || self.has_sourced_fixtures(class) && self.may_have(class, method)
    }

    fn has_sourced_fixtures(&self, class: &str) -> bool {
        self.lineage(class).any(|class| class.marks.contains(Marks::SOURCED))
    }

    /// The marks of the class's method and of those that it overrides or hides.
    fn method(&self, class: &str, name: &str) -> Option<Marks> {
        self.lineage(class).filter_map(|class| class.methods.get(name).copied()).reduce(Marks::union)
    }

    /// The class and its bases. The bound ends a cycle in a damaged file.
    fn lineage(&self, class: &str) -> impl Iterator<Item = &Class> {
        iter::successors(self.classes.get(class), |class| self.classes.get(class.base.as_ref()?))
            .take(self.classes.len())
    }

    fn of(metadata: &Metadata) -> Parsed<Self> {
        let names = class_names(metadata)?;
        let attributes = attribute_marks(metadata)?;
        let marks_of = |token: Token| attributes.get(&token).copied().unwrap_or_default();
        let mut classes = HashMap::new();
        let mut hidden = HashSet::new();
        for row in metadata.rows(Table::TypeDef) {
            let name = &names[&row.token];
            let flags = row.number(0);
            let is_hidden = !matches!(flags & flag::VISIBILITY, 1 | 2)
                || name.rsplit_once('+').is_some_and(|(outer, _)| hidden.contains(outer));
            if is_hidden {
                hidden.insert(name.as_str());
            }
            let mut class = Class { marks: marks_of(row.token), ..Class::default() };
            if is_hidden || flags & flag::ABSTRACT_TYPE != 0 || name.contains('`') {
                class.marks |= Marks::UNUSUAL;
            }
            if let Some(base) = base_class(metadata, row)? {
                class.base = names.get(&base).cloned();
                class.marks.set(Marks::OUTSIDE_BASE, class.base.is_none());
            }
            for index in row.run(5)? {
                let method = metadata.row(Table::MethodDef.row(index))?;
                let parameters = method.run(5)?.map(|index| marks_of(Table::Param.row(index)));
                let marks = parameters.fold(marks_of(method.token) | modifier_marks(method.number(2)), Marks::union);
                *class.methods.entry(method.string(3)?.into_owned()).or_default() |= marks;
            }
            classes.insert(name.clone(), class);
        }
        Ok(Self { classes })
    }
}

fn class_names(metadata: &Metadata) -> Parsed<HashMap<Token, String>> {
    let nesting = metadata.rows(Table::NestedClass).map(|row| (row.number(0), Table::TypeDef.row(row.number(1))));
    let outers: HashMap<_, _> = nesting.collect();
    let mut names = HashMap::new();
    for row in metadata.rows(Table::TypeDef) {
        let name = row.string(1)?;
        let namespace = row.string(2)?;
        let name = match outers.get(&row.token.row).and_then(|outer| names.get(outer)) {
            Some(outer) => format!("{outer}+{name}"),
            None => format!("{namespace}.{name}").trim_start_matches('.').to_owned(),
        };
        metadata.spend(name.len())?;
        names.insert(row.token, name);
    }
    Ok(names)
}

/// None for `Object`.
fn base_class(metadata: &Metadata, class: Row) -> Parsed<Option<Token>> {
    let base = class.target(3)?;
    Ok(match base.table {
        _ if base.is_nil() => None,
        Table::TypeRef if metadata.row(base)?.string(1)? == "Object" => None,
        Table::TypeSpec => match Type::parse(metadata.row(base)?.blob(0)?)? {
            Type::Named(generic, _) => Some(generic),
            _ => Some(base),
        },
        _ => Some(base),
    })
}

fn modifier_marks(flags: u32) -> Marks {
    const ACCESS_STATIC_AND_VIRTUAL: u32 = flag::VISIBILITY | flag::STATIC | flag::VIRTUAL;
    const PUBLIC: u32 = 6;
    if flags & ACCESS_STATIC_AND_VIRTUAL == PUBLIC { Marks::empty() } else { Marks::UNUSUAL }
}

/// By the row that the attributes stand on.
fn attribute_marks(metadata: &Metadata) -> Parsed<HashMap<Token, Marks>> {
    let mut marks = HashMap::<_, Marks>::new();
    for row in metadata.rows(Table::CustomAttribute) {
        let constructor = row.target(1)?;
        let owner =
            (constructor.table == Table::MemberRef).then(|| metadata.row(constructor)?.target(0)).transpose()?;
        let Some(owner) = owner.filter(|owner| owner.table == Table::TypeRef) else { continue };
        *marks.entry(row.target(0)?).or_default() |= match metadata.row(owner)?.string(1)?.trim_end_matches("Attribute")
        {
            "Fact" | "Theory" | "Test" | "TestCase" => Marks::TEST,
            "TestMethod" | "DataTestMethod" => Marks::TEST_METHOD,
            "TestClass" => Marks::TEST_CLASS,
            "Explicit" => Marks::UNUSUAL,
            name if name.ends_with("Source") => Marks::SOURCED,
            _ => Marks::empty(),
        };
    }
    Ok(marks)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn class(marks: Marks, base: Option<&str>, methods: &[(&str, Marks)]) -> Class {
        let methods = methods.iter().map(|&(name, marks)| (name.to_owned(), marks)).collect();
        Class { marks, base: base.map(str::to_owned), methods }
    }

    fn plain(methods: &str) -> Class {
        class(Marks::empty(), None, &Vec::from_iter(methods.split(' ').map(|name| (name, Marks::TEST))))
    }

    fn assembly<const N: usize>(classes: [(&str, Class); N]) -> Declared {
        Declared { classes: classes.map(|(name, class)| (name.to_owned(), class)).into() }
    }

    #[test]
    fn a_test_may_be_compiled_for_another_framework_only() {
        let own = assembly([("Drives", plain("Trims")), ("Sums", plain("Works"))]);
        let lists = class(Marks::OUTSIDE_BASE, None, &[]);
        let other = assembly([("Drives", plain("Trims Works")), ("Keys", plain("Reads")), ("Lists", lists)]);
        let lacks = |class: &str, method: &str| own.lacks_test_of(&other, class, Some(&method.to_owned()));
        assert!(lacks("Drives", "Works") && lacks("Keys", "Reads") && lacks("Lists", "Inherited"));
        assert!(!lacks("Drives", "Trims") && !lacks("Drives", "Renamed") && !lacks("Keys", "Renamed"));
        assert!(!own.lacks_test_of(&other, "Drives", None), "it has a test of its own, which should have run");
        assert!(!Declared::default().lacks_test_of(&other, "Keys", None));
    }

    #[test]
    fn a_plain_test_is_marked_and_may_be_inherited() {
        let methods =
            [("Adds", Marks::TEST_METHOD), ("Helps", Marks::empty()), ("Hides", Marks::TEST | Marks::UNUSUAL)];
        let own = assembly([
            ("Base", class(Marks::UNUSUAL, None, &methods)),
            ("Marked", class(Marks::TEST_CLASS, Some("Base"), &[])),
            ("Unmarked", class(Marks::empty(), Some("Base"), &[])),
        ]);
        let has = |class: &str, method: &str| own.has_plain_test(class, Some(&method.to_owned()));
        assert!(has("Marked", "Adds") && !has("Unmarked", "Adds") && !has("Base", "Adds"));
        assert!(!has("Marked", "Helps") && !has("Marked", "Hides") && !has("Marked", "Gone"));
    }

    #[test]
    fn only_a_test_with_a_source_may_have_no_cases() {
        let own = assembly([("Sums", class(Marks::empty(), None, &[("Rows", Marks::SOURCED), ("Adds", Marks::TEST)]))]);
        assert!(own.may_have_no_cases("Sums", Some(&"Rows".to_owned())));
        assert!(!own.may_have_no_cases("Sums", Some(&"Adds".to_owned())) && !own.may_have_no_cases("Sums", None));
    }
}
