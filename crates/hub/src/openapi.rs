//! The OpenAPI document, made from the table of routes.
//!
//! It uses schemars and not utoipa, since the engine's types have those schemas already.

use axum::http::Method;
use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use crate::endpoint::Endpoint;
use crate::events::WORKSPACE_ID;

pub fn document(endpoints: &[Endpoint]) -> Value {
    let mut settings = SchemaSettings::draft2020_12();
    settings.definitions_path = "/components/schemas".into();
    let mut taken = settings.clone().for_deserialize().into_generator();
    let mut given = settings.for_serialize().into_generator();
    let mut paths = json!({});
    for endpoint in endpoints {
        paths[endpoint.path][endpoint.method.as_str().to_lowercase()] = operation(endpoint, &mut taken, &mut given);
    }
    let mut schemas = taken.take_definitions(true);
    schemas.extend(given.take_definitions(true));
    let problem = json!({"ok": {"const": false}, "error": {"type": "string"}});
    schemas.insert("Problem".into(), json!({"type": "object", "properties": problem, "required": ["ok", "error"]}));
    json!({
        "openapi": "3.1.0",
        "info": {"title": "bailiwick hub", "version": env!("CARGO_PKG_VERSION")},
        "security": [{"token": []}],
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    })
}

fn operation(endpoint: &Endpoint, taken: &mut SchemaGenerator, given: &mut SchemaGenerator) -> Value {
    let (mut input, (media, output)) = ((endpoint.input)(taken).to_value(), (endpoint.output)(given));
    input["properties"][WORKSPACE_ID] = json!({"type": "string", "description": "The root of a checkout that bailiwick has run in; by default the hub's"});
    let in_path = endpoint.path.split('/').filter_map(|step| step.strip_prefix('{')?.strip_suffix('}'));
    let mut parameters: Vec<_> = in_path
        .map(|name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}}))
        .collect();
    let problem = json!({"application/json": {"schema": {"$ref": "#/components/schemas/Problem"}}});
    let mut operation = json!({
        "summary": endpoint.summary,
        "responses": {
            "200": {"description": "The answer", "content": {media: {"schema": output}}},
            "default": {"description": "Why the request was refused", "content": problem},
        },
    });
    if endpoint.method == Method::GET {
        for (name, schema) in input["properties"].as_object().into_iter().flatten() {
            let required = input["required"].as_array().is_some_and(|names| names.iter().any(|known| known == name));
            parameters.push(json!({"name": name, "in": "query", "required": required, "schema": schema}));
        }
    } else {
        operation["requestBody"] = json!({"required": true, "content": {"application/json": {"schema": input}}});
    }
    operation["parameters"] = parameters.into();
    operation
}
