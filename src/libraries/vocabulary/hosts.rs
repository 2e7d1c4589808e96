//! Outside members that start an app, set it up or send it requests.

use super::Reference;
use crate::graph::Facts;

/// A description of an API holds every endpoint, and every type that one takes or returns.
pub const DESCRIBES_API: Facts = Facts::REQUESTS_ANY_ROUTE.union(Facts::FILLS);

pub fn host_facts(&Reference { receiver, name, arguments, .. }: &Reference) -> Facts {
    let has_arguments = arguments > Some(0);
    match name {
        "EntryPoint" => Facts::HOSTS | Facts::RUNS_ANY_COMMAND,
        "GetCommandLineArgs" => Facts::RUNS_ANY_COMMAND,
        "AddControllers"
        | "MapControllers"
        | "AddMvcCore"
        | "AddApplicationPart"
        | "MapControllerRoute"
        | "MapDefaultControllerRoute" => Facts::FINDS_CONTROLLERS,
        "AddMvc" | "UseMvc" | "AddControllersWithViews" | "AddRazorPages" | "MapRazorPages" => {
            Facts::FINDS_CONTROLLERS | Facts::RENDERS_VIEWS
        }
        "MapRazorComponents" | "AddServerSideBlazor" | "AddRazorViewEngine" | "CompileRenderAsync" => {
            Facts::RENDERS_VIEWS
        }
        "CreateHandler"
        | "CreateRequest"
        | "CreateWebSocketClient"
        | "BaseAddress"
        | "GotoAsync"
        | "GoToUrl"
        | "Scenario"
        | "UseKestrel"
        | "StartServer" => Facts::REQUESTS_ANY_ROUTE,
        "SendAsync" if receiver.to_ascii_lowercase().contains("server") => Facts::REQUESTS_ANY_ROUTE,
        // The request may be a target-typed `new`, which never names `HttpRequestMessage`.
        "Send" | "SendAsync" if receiver.to_ascii_lowercase().ends_with("client") => Facts::REQUESTS_ANY_ROUTE,
        "GetSwagger" | "GetSwaggerAsync" | "GetOpenApiDocumentAsync" | "ApiDescriptionGroups" => DESCRIBES_API,
        "MapHub" => Facts::READS,
        "CreateDefaultClient" if has_arguments => Facts::REQUESTS_ANY_ROUTE,
        "UseRewriter"
        | "UseStatusCodePagesWithReExecute"
        | "UseStatusCodePagesWithRedirects"
        | "AddCookie"
        | "AddIdentity"
        | "AddIdentityCookies"
        | "AddApplicationCookie"
        | "MapFallbackToController"
        | "MapFallbackToAreaController"
        | "AddDefaultIdentity"
        | "AddOpenIdConnect"
        | "UseDefaultFiles"
        | "MapReverseProxy"
        | "MapDynamicControllerRoute"
        | "SetEndpoint"
        | "ExceptionHandlingPath"
        | "Conventions" => Facts::REROUTES,
        "UseExceptionHandler" if has_arguments => Facts::REROUTES,
        "Location" if matches!(receiver, "Headers" | "HeaderNames") => Facts::REROUTES,
        _ if name.starts_with("Redirect") && arguments.is_some() || name.starts_with("LocalRedirect") => {
            Facts::REROUTES
        }
        "Parse" | "Invoke" | "InvokeAsync" | "Run" | "RunAsync" | "RunAndCatch" if has_arguments => {
            Facts::PARSES_COMMAND
        }
        _ => Facts::empty(),
    }
}

/// `services.AddX()`, `app.UseX()` and the like, unless the container or host itself declares it.
pub fn sets_up_package(receiver: &str, name: &str) -> bool {
    let Some(rest) = ["Add", "Use", "Map", "Register"].iter().find_map(|verb| name.strip_prefix(verb)) else {
        return false;
    };
    let is_chained = ["Add", "Use", "Map"]
        .iter()
        .any(|verb| receiver.strip_prefix(verb).is_some_and(|rest| rest.starts_with(char::is_uppercase)));
    let receiver = receiver.to_ascii_lowercase();
    let on_host = ["service", "builder", "host", "app", "container", "endpoint", "collection"]
        .iter()
        .any(|word| receiver.contains(word))
        || is_chained
        || receiver == "s";
    let plain = matches!(
        rest.trim_start_matches("Keyed"),
        "" | "Singleton"
            | "Scoped"
            | "Transient"
            | "HostedService"
            | "Options"
            | "Logging"
            | "Range"
            | "HttpClient"
            | "MemoryCache"
            | "Routing"
            | "Middleware"
            | "Get"
            | "Post"
            | "Put"
            | "Delete"
            | "Patch"
            | "Group"
            | "Methods"
            | "Type"
            | "Instance"
            | "Command"
            | "Branch"
            | "Days"
            | "Hours"
            | "Minutes"
            | "Seconds"
            | "Milliseconds"
            | "Months"
            | "Years"
            | "Ticks"
            | "DbContext"
            | "DbContextPool"
            | "DbContextFactory"
            | "PooledDbContextFactory"
            | "Sqlite"
            | "SqlServer"
            | "Npgsql"
            | "InMemoryDatabase"
            | "Interceptors"
            | "Authentication"
            | "Authorization"
            | "AuthorizationCore"
            | "JwtBearer"
            | "Cors"
            | "ProblemDetails"
            | "HttpContextAccessor"
            | "HttpsRedirection"
            | "ExceptionHandler"
            | "StaticFiles"
            | "EndpointsApiExplorer"
            | "SwaggerGen"
            | "Swagger"
            | "SwaggerUI"
            | "OpenApi"
            | "HealthChecks"
            | "Console"
            | "Environment"
            | "JsonFile"
            | "InMemoryCollection"
            | "EnvironmentVariables"
            | "Setting"
            | "ContentRoot"
            | "TestServer"
            | "Hsts"
            | "DeveloperExceptionPage"
            | "ForwardedHeaders"
            | "ResponseCompression"
            | "RateLimiter"
            | "Antiforgery"
    );
    on_host && !plain && rest.starts_with(char::is_uppercase)
}

/// Whether this is a method of `HttpClient`, or an extension of it, whose first argument is the URL.
pub fn is_http_call(name: &str) -> bool {
    let Some(rest) = ["Get", "Post", "Put", "Patch", "Delete"].iter().find_map(|verb| name.strip_prefix(verb)) else {
        return false;
    };
    matches!(
        rest,
        "Async"
            | "StringAsync"
            | "StreamAsync"
            | "ByteArrayAsync"
            | "FromJsonAsync"
            | "AsJsonAsync"
            | "FromJsonAsAsyncEnumerable"
    )
}
