//! Picks tests by id from a runner's own list, which is the one exact way to filter TUnit.

use std::collections::HashMap;

use serde::Deserialize;

use crate::formats::partitions::ClassScope;

#[derive(Deserialize)]
struct Listing {
    tests: Vec<Listed>,
}

#[derive(Deserialize)]
struct Listed {
    uid: String,
    #[serde(rename = "type")]
    method: Method,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Method {
    #[serde(default)]
    namespace: String,
    type_name: String,
    method_name: String,
}

/// None if the output is no list, or an id cannot be written in a response file.
pub fn selected_ids(output: &str, classes: &[ClassScope]) -> Option<Vec<String>> {
    // The assembly's own start-up code may print before and after the list.
    let mut starts = output.match_indices('{').map(|(at, _)| at).filter(|&at| at == 0 || output[..at].ends_with('\n'));
    let listing: Listing =
        starts.find_map(|at| serde_json::Deserializer::from_str(&output[at..]).into_iter().next()?.ok())?;
    let classes: HashMap<_, _> = classes.iter().map(|class| (class.name.as_str(), class)).collect();
    let is_selected = |Method { namespace, type_name, method_name }: &Method| {
        let without_arguments = type_name.split('(').next().unwrap_or_default();
        classes.get(format!("{namespace}.{without_arguments}").trim_start_matches('.')).is_some_and(|class| match class
            .whole
        {
            true => !class.explicit.contains(method_name),
            false => class.methods.contains(method_name),
        })
    };
    let ids = listing.tests.into_iter().filter(|test| is_selected(&test.method));
    ids.map(|test| Some(test.uid).filter(|id| !id.contains(['"', '\n', '\r']))).collect()
}
