//! The API's description: what each route says of itself, and what holds for them all.

use std::sync::LazyLock;

use axum::Json;
use axum::extract::State;
use serde_json::{Value, json};
use utoipa::OpenApi;
use utoipa_axum::routes;
use weir_control::clients::ClientSort;
use weir_control::history::Dimension;

use super::{Routes, Service};
use crate::http::problem::Problem;

/// utoipa finds the schemas of bodies by itself, but not those that only a parameter uses.
#[derive(OpenApi)]
#[openapi(
    info(title = "Weir", license(name = "MIT", identifier = "MIT")),
    components(schemas(Problem, ClientSort, Dimension))
)]
struct Shared;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(openapi))
}

/// Read this description
#[utoipa::path(get, path = "/openapi.json", tag = "operations", security(()), responses((status = 200, body = Object)))]
async fn openapi(State(control): Service) -> Json<Value> {
    static DESCRIPTION: LazyLock<Value> = LazyLock::new(describe);
    let mut description = DESCRIPTION.clone();
    description["servers"] = json!([{"url": control.config().link("")}]);
    Json(description)
}

fn describe() -> Value {
    let mut api = json!(Shared::openapi().merge_from(super::routes().into_openapi()));
    api["security"] = json!([{"token": []}]);
    api["components"]["securitySchemes"] = json!({
        "token": {"type": "http", "scheme": "bearer", "description": "A backend, billing or admin token"},
        "proxy_token": {"type": "apiKey", "in": "header", "name": super::proxies::TOKEN, "description": "A backend token"},
    });
    let problem = json!({"application/problem+json": {"schema": {"$ref": "#/components/schemas/Problem"}}});
    api["components"]["responses"] = json!({
        "4XX": {"description": "The request is wrong, and nothing was changed", "content": problem},
        "5XX": {"description": "Weir could not do it. A 503 is worth retrying", "content": problem},
    });
    for operation in values(&mut api["paths"]).flat_map(values) {
        let Some(responses) = operation.get_mut("responses").and_then(Value::as_object_mut) else { continue };
        for response in responses.values_mut().filter(|it| it["description"].as_str().is_none_or(str::is_empty)) {
            response["description"] = "Done".into();
        }
        for class in ["4XX", "5XX"] {
            responses.entry(class).or_insert_with(|| json!({"$ref": format!("#/components/responses/{class}")}));
        }
    }
    api
}

fn values(object: &mut Value) -> impl Iterator<Item = &mut Value> {
    object.as_object_mut().into_iter().flat_map(|fields| fields.values_mut())
}
