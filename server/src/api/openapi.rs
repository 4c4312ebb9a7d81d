//! The API's description: what each route says of itself, and what holds for them all.

use std::sync::LazyLock;

use axum::Json;
use axum::extract::State;
use serde_json::{Value, json};
use utoipa::OpenApi;
use utoipa_axum::routes;
use weir_control::alerts::{AlertKind, AlertSort};
use weir_control::history::Dimension;
use weir_control::policy::ClientSort;
use weir_control::reports::Format;
use weir_control::users::UserSort;

use super::{Routes, Service};
use crate::http::auth::SESSION_COOKIE;
use crate::http::problem::Problem;

/// utoipa finds the schemas of bodies by itself, but not those that only a parameter uses.
#[derive(OpenApi)]
#[openapi(
    info(title = "Weir", license(name = "MIT", identifier = "MIT")),
    components(schemas(Problem, AlertKind, AlertSort, ClientSort, Dimension, Format, UserSort))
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
    api["security"] = json!([{"token": []}, {"session": []}]);
    api["components"]["securitySchemes"] = json!({
        "token": {"type": "http", "scheme": "bearer", "description": "An API token whose role allows it"},
        "session": {"type": "apiKey", "in": "cookie", "name": SESSION_COOKIE, "description": "An operator's sign-in"},
        "proxy_token": {"type": "apiKey", "in": "header", "name": super::proxies::TOKEN, "description": "A backend token"},
    });
    let problem = json!({"application/problem+json": {"schema": {"$ref": "#/components/schemas/Problem"}}});
    api["components"]["responses"] = json!({
        "4XX": {"description": "The request is wrong, and nothing was changed", "content": problem},
        "5XX": {"description": "Weir could not do it. A 503 is worth retrying", "content": problem},
    });
    let schemas = api["components"]["schemas"].clone();
    for operation in values(&mut api["paths"]).flat_map(values) {
        add_problems(operation);
        allow_blanks(operation, &schemas);
        keep_plain_json(operation);
    }
    open_flattened(&mut api, &schemas);
    mark_unsigned(&mut api);
    name_one_or_many(&mut api["components"]["schemas"]);
    suit_generators(&mut api);
    api
}

fn add_problems(operation: &mut Value) {
    let Some(responses) = operation.get_mut("responses").and_then(Value::as_object_mut) else { return };
    for response in responses.values_mut().filter(|it| it["description"].as_str().is_none_or(str::is_empty)) {
        response["description"] = "Done".into();
    }
    for class in ["4XX", "5XX"] {
        responses.entry(class).or_insert_with(|| json!({"$ref": format!("#/components/responses/{class}")}));
    }
}

/// The extractors read a blank parameter as left out, and a write's empty body as `{}`.
fn allow_blanks(operation: &mut Value, schemas: &Value) {
    let mut is_write = false;
    for parameter in operation.get_mut("parameters").into_iter().flat_map(values) {
        is_write |= parameter["name"] == "dry_run";
        if parameter["in"] == "query" && parameter["required"] != true {
            parameter["allowEmptyValue"] = true.into();
        }
    }
    if is_write && let Some(body) = operation.get_mut("requestBody") {
        let schema = resolve(&body["content"]["application/json"]["schema"], schemas);
        body["required"] = schema.get("required").is_some().into();
    }
}

/// A generated client picks among a body's media types by its argument's class, which cannot tell one list from
/// another. So where plain JSON will do, the other forms are named only in the operation's description.
fn keep_plain_json(operation: &mut Value) {
    if let Some(Value::Object(content)) = operation.pointer_mut("/requestBody/content")
        && content.contains_key("application/json")
    {
        content.retain(|media_type, _| media_type == "application/json");
    }
}

/// utoipa writes `#[serde(flatten)]` as `allOf`, which nothing satisfies if a part forbids other fields, or is an
/// `Option` and so may be null where it is really absent.
fn open_flattened(value: &mut Value, schemas: &Value) {
    for part in value.get_mut("allOf").into_iter().flat_map(values) {
        if part["oneOf"][1]["type"] == "null" {
            *part = json!({"anyOf": [part["oneOf"][0], {"type": "object"}]});
        } else if resolve(part, schemas)["additionalProperties"] == false {
            *part = resolve(part, schemas).clone();
            part["additionalProperties"] = true.into();
        }
    }
    for inner in values(value) {
        open_flattened(inner, schemas);
    }
}

/// utoipa gives an unsigned number the signed format, which holds half as much.
fn mark_unsigned(value: &mut Value) {
    if value["minimum"] == 0
        && let Some(format @ ("int32" | "int64")) = value["format"].as_str()
    {
        value["format"] = format!("u{format}").into();
    }
    for inner in values(value) {
        mark_unsigned(inner);
    }
}

/// utoipa writes a generic's argument out in full, which gives a generated client two more copies of its class.
fn name_one_or_many(schemas: &mut Value) {
    for (name, schema) in schemas.as_object_mut().into_iter().flatten() {
        if let Some(item) = name.strip_prefix("OneOrMany_") {
            let one = json!({"$ref": format!("#/components/schemas/{item}")});
            *schema = json!({"oneOf": [one, {"type": "array", "items": one}]});
        }
    }
}

/// Generators take a field that has a default for one that is always there, and an object that lists no fields for
/// one that has none.
fn suit_generators(value: &mut Value) {
    if let Some(schema) = value.as_object_mut() {
        for field in schema.get_mut("properties").into_iter().flat_map(values).filter_map(Value::as_object_mut) {
            field.remove("default");
        }
        let is_object = |kind: &Value| kind == "object" || kind[0] == "object";
        if schema.get("type").is_some_and(is_object) && !schema.contains_key("properties") {
            schema.entry("additionalProperties").or_insert(true.into());
        }
    }
    for inner in values(value) {
        suit_generators(inner);
    }
}

fn resolve<'a>(schema: &'a Value, schemas: &'a Value) -> &'a Value {
    let name = schema["$ref"].as_str().and_then(|path| path.rsplit('/').next());
    name.map_or(schema, |name| &schemas[name])
}

/// What an object or an array holds.
fn values(value: &mut Value) -> Box<dyn Iterator<Item = &mut Value> + '_> {
    match value {
        Value::Object(fields) => Box::new(fields.values_mut()),
        Value::Array(items) => Box::new(items.iter_mut()),
        _ => Box::new(std::iter::empty()),
    }
}
