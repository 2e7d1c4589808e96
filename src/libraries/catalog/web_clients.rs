//! Clients and test hosts that send requests whose URLs the code does not show.

use crate::{
    graph::Fact,
    libraries::table::{Library, members, types},
};

pub const LIBRARY: Library = Library::of(&[
    // Refit, RestSharp and Flurl.
    types(&["RestService", "RestClient", "FlurlClient"]).cause(&[Fact::RequestsAnyRoute]),
    // Playwright and Selenium.
    types(&["Playwright"]).cause(&[Fact::RequestsAnyRoute]),
    members(&["GotoAsync", "GoToUrl"]).cause(&[Fact::RequestsAnyRoute]),
    // Alba, and the test fixture of FastEndpoints.
    types(&["AlbaHost", "AppFixture"]).cause(&[Fact::Hosts, Fact::RequestsAnyRoute]),
    members(&["Scenario"]).cause(&[Fact::RequestsAnyRoute]),
]);
