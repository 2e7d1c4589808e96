//! Generators of OpenAPI documents: the one in ASP.NET Core, Swashbuckle and NSwag.

use super::system_http::DESCRIBES_API;
use crate::libraries::{
    Role,
    table::{Library, members, texts},
};

pub const LIBRARY: Library = Library::of(&[
    members(&["GetSwagger", "GetSwaggerAsync", "GetOpenApiDocumentAsync", "ApiDescriptionGroups"]).cause(DESCRIBES_API),
    texts(&["SwaggerGen", "Swagger", "SwaggerUI", "OpenApi"]).are(Role::PlainSetUp),
    members(&["IncludeXmlComments", "AddOpenApi", "AddOpenApiDocument", "AddSwaggerDocument", "SwaggerDocument"])
        .are(Role::ReadsDocumentationFile),
    // Namotion.Reflection, which NSwag reads comments with.
    members(&["GetXmlDocs", "GetXmlDocsSummary", "GetXmlDocsRemarks", "GetXmlDocsElement"])
        .are(Role::ReadsDocumentationFile),
]);

/// Whether the path of a URL may ask for an OpenAPI document, which no endpoint of the repository serves.
pub fn is_document(path: &str) -> bool {
    let path = path.to_lowercase();
    ["openapi", "swagger"].iter().any(|word| path.contains(word))
        || [".json", ".yaml", ".yml"].iter().any(|ending| path.ends_with(ending))
}
