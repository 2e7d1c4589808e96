//! The class library: `HttpClient`.

use crate::{
    graph::Fact,
    libraries::{
        Reference, Role,
        table::{Library, members, texts, types},
    },
};

/// A description of an API holds every endpoint, and every type that one takes or returns.
pub const DESCRIBES_API: &[Fact] = &[Fact::RequestsAnyRoute, Fact::Fills];

pub const LIBRARY: Library = Library::of(&[
    types(&["HttpClient"]).are(Role::HttpClient),
    members(&["Get*", "Post*", "Put*", "Patch*", "Delete*"]).when(takes_url_first).are(Role::SendsRequest),
    members(&["BaseAddress"]).cause(&[Fact::RequestsAnyRoute]),
    types(&["HttpRequestMessage", "HttpMethod"]).cause(&[Fact::RequestsAnyRoute]),
    // The request may be a target-typed `new`, which never names `HttpRequestMessage`.
    members(&["Send", "SendAsync"]).when(|call| is_named_like_client(call.receiver)).cause(&[Fact::RequestsAnyRoute]),
    // The header of a redirect.
    members(&["Location"]).on(&["Headers", "HeaderNames"]).cause(&[Fact::Reroutes]),
    texts(&["Location"]).cause(&[Fact::Reroutes]),
    types(&["HttpMessageHandler", "DelegatingHandler", "HttpClientHandler"]).call_only_overrides(),
]);

pub fn is_named_like_client(identifier: &str) -> bool {
    identifier.to_ascii_lowercase().ends_with("client")
}

fn takes_url_first(method: &Reference) -> bool {
    let after_verb = ["Get", "Post", "Put", "Patch", "Delete"].iter().find_map(|verb| method.name.strip_prefix(verb));
    matches!(
        after_verb,
        Some(
            "Async"
                | "StringAsync"
                | "StreamAsync"
                | "ByteArrayAsync"
                | "FromJsonAsync"
                | "AsJsonAsync"
                | "FromJsonAsAsyncEnumerable"
        )
    )
}
