//! Generates the OpenAPI document.

use aide::{
    OperationInput, OperationOutput,
    axum::ApiRouter,
    generate::GenContext,
    openapi::{OpenApi, Operation, ParameterSchemaOrContent, ReferenceOr, SecurityScheme},
    operation::{ParamLocation, add_parameters, parameters_from_schema},
};
use axum::{Json, Router, body::Bytes, http::header, routing::get};
use schemars::JsonSchema;

use super::identity::OnBehalfOf;
use crate::{
    model::Error,
    server::{Board, board::Caller},
};

/// Adds `/openapi.json`, generated from the handlers' own types.
pub fn add_document_route(routes: ApiRouter<Board>) -> Router<Board> {
    let bearer = SecurityScheme::Http {
        scheme: "bearer".into(),
        bearer_format: None,
        description: None,
        extensions: Default::default(),
    };
    let mut api = OpenApi::default();
    let router = routes.finish_api_with(&mut api, |api| {
        api.title("Taskwatch")
            .version(env!("CARGO_PKG_VERSION"))
            .security_scheme("key", bearer)
            .security_requirement("key")
            .default_response::<Json<Error>>()
    });
    let json = Bytes::from(serde_json::to_vec(&api).expect("the OpenAPI document must serialize to JSON"));
    router.route("/openapi.json", get(|| async { ([(header::CONTENT_TYPE, "application/json")], json) }))
}

/// Adds `T`'s fields to `operation` as parameters in `location`.
pub fn describe_parameters<T: JsonSchema>(
    context: &mut GenContext,
    operation: &mut Operation,
    location: ParamLocation,
) {
    let schema = context.schema.subschema_for::<T>();
    let mut parameters = parameters_from_schema(context, schema, location);
    // An optional parameter is omitted, never null.
    for parameter in &mut parameters {
        if let ParameterSchemaOrContent::Schema(schema) = &mut parameter.parameter_data_mut().format
            && let Some(types) = schema.json_schema.get_mut("type").and_then(|types| types.as_array_mut())
        {
            types.retain(|name| name != "null");
        }
    }
    add_parameters(context, operation, parameters);
}

/// Adds a multipart body to `operation`, with `T`'s fields and `file_field`.
pub fn describe_multipart_body<T: JsonSchema>(
    context: &mut GenContext,
    operation: &mut Operation,
    file_field: &str,
    file_schema: serde_json::Value,
) {
    let ReferenceOr::Item(body) = operation.request_body.get_or_insert(ReferenceOr::Item(Default::default())) else {
        return;
    };
    let mut json_schema = T::json_schema(&mut context.schema);
    if let Some(properties) = json_schema.get_mut("properties") {
        properties[file_field] = file_schema;
    }
    let schema = Some(aide::openapi::SchemaObject { json_schema, external_docs: None, example: None });
    body.content.insert("multipart/form-data".into(), aide::openapi::MediaType { schema, ..Default::default() });
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct Idempotency {
    /// On a write: a repeat returns the first reply.
    #[schemars(rename = "Idempotency-Key")]
    key: Option<String>,
}

impl OperationInput for Caller {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        describe_parameters::<OnBehalfOf>(context, operation, ParamLocation::Query);
        describe_parameters::<Idempotency>(context, operation, ParamLocation::Header);
    }
}

impl OperationOutput for Error {
    type Inner = Self;
}
