//! Picks tests by id from a runner's own list, which is the one exact way to filter TUnit.

use std::collections::HashMap;

use serde::{Deserialize, de::DeserializeOwned};

use crate::formats::partitions::ClassScope;

/// A test, or one row of it, as its runner lists it.
pub struct Case {
    pub id: String,
    pub class: String,
    pub method: String,
    pub display_name: String,
    /// Names and values. A category has the name `Category`.
    pub traits: Vec<(String, String)>,
}

#[derive(Deserialize)]
struct Listing {
    tests: Vec<Listed>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    uid: String,
    #[serde(default)]
    display_name: String,
    #[serde(rename = "type")]
    method: Method,
    #[serde(default)]
    traits: Vec<Trait>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Method {
    #[serde(default)]
    namespace: String,
    type_name: String,
    method_name: String,
}

/// A category is a key with no value.
#[derive(Deserialize)]
struct Trait {
    key: String,
    #[serde(default)]
    value: String,
}

/// None if the output is no list, or an id cannot be written in a response file.
pub fn selected_ids(output: &str, classes: &[ClassScope]) -> Option<Vec<String>> {
    let cases = cases(output)?;
    selected(&cases, classes).map(|case| fits_response_file(&case.id).then(|| case.id.clone())).collect()
}

/// From the list that the testing platform prints. None if the output has none.
pub fn cases(output: &str) -> Option<Vec<Case>> {
    let case = |Listed { uid, display_name, method, traits }| {
        let without_arguments = method.type_name.split('(').next().unwrap_or_default();
        let class = format!("{}.{without_arguments}", method.namespace).trim_start_matches('.').to_owned();
        let pair = |Trait { key, value }| if value.is_empty() { ("Category".to_owned(), key) } else { (key, value) };
        Case {
            id: uid,
            class,
            method: method.method_name,
            display_name,
            traits: traits.into_iter().map(pair).collect(),
        }
    };
    Some(first_json::<Listing>(output, '{')?.tests.into_iter().map(case).collect())
}

/// The first value of this type that starts a line. The assembly's own start-up code may print before and after it.
pub fn first_json<T: DeserializeOwned>(output: &str, opening: char) -> Option<T> {
    let starts = output.match_indices(opening).map(|(at, _)| at);
    let mut starts = starts.filter(|&at| at == 0 || output[..at].ends_with('\n'));
    starts.find_map(|at| serde_json::Deserializer::from_str(&output[at..]).into_iter().next()?.ok())
}

/// With no classes, all are selected.
pub fn selected<'a>(cases: &'a [Case], classes: &'a [ClassScope]) -> impl Iterator<Item = &'a Case> {
    let classes: HashMap<_, _> = classes.iter().map(|class| (class.name.as_str(), class)).collect();
    cases.iter().filter(move |case| match classes.get(case.class.as_str()) {
        None => classes.is_empty(),
        Some(class) if class.whole => !class.explicit.contains(&case.method),
        Some(class) => class.methods.contains(&case.method),
    })
}

pub fn fits_response_file(id: &str) -> bool {
    !id.contains(['"', '\n', '\r'])
}
