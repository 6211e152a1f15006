//! JSON Schemas of command arguments, cut down to what every provider accepts.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

const KEPT_KEYWORDS: [&str; 6] = ["type", "description", "items", "enum", "properties", "required"];

/// With all that the types say, such as the `format` that a form goes by.
pub fn whole<A: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<A>().to_value()
}

pub fn for_providers(full: &Value) -> Value {
    let properties: Map<_, _> = arguments(full).map(|(name, argument, _)| (name.to_owned(), plain(argument))).collect();
    json!({"type": "object", "properties": properties, "required": full.get("required").unwrap_or(&json!([]))})
}

/// Each argument's name and schema, and whether it is required.
pub fn arguments(schema: &Value) -> impl Iterator<Item = (&str, &Value, bool)> {
    let is_required = |name: &str| schema["required"].as_array().is_some_and(|names| names.iter().any(|n| n == name));
    let properties = schema["properties"].as_object().into_iter().flatten();
    properties.map(move |(name, argument)| (name.as_str(), argument, is_required(name)))
}

/// The arguments as `{required, optional?}`.
pub fn signature(schema: &Value) -> String {
    let names = arguments(schema).map(|(name, _, required)| name.to_owned() + if required { "" } else { "?" });
    format!("{{{}}}", names.collect::<Vec<_>>().join(", "))
}

/// Says which number is below the least that its argument takes, if one is.
pub fn too_small(args: &Value, whole: &Value) -> Option<String> {
    arguments(whole).find_map(|(name, argument, _)| {
        let (least, given) = (argument["minimum"].as_f64()?, &args[name]);
        let number = given.as_f64().or_else(|| given.as_str()?.trim().parse().ok())?;
        (number < least || number.is_nan()).then(|| format!("{name} must be {least} or more."))
    })
}

/// Says to a person which argument is missing, or is not of the kind that it takes.
pub fn misfit(args: &Value, schema: &Value) -> Option<String> {
    let mended = coerce(args, schema);
    arguments(schema).find_map(|(name, argument, is_required)| {
        let (given, choices) = (&mended[name], argument["enum"].as_array());
        let listed = choices.into_iter().flatten().filter_map(Value::as_str).collect::<Vec<_>>().join(", ");
        let takes = match argument["type"].as_str() {
            _ if given.is_null() => return is_required.then(|| format!("{name} is needed.")),
            _ if choices.is_some_and(|choices| !choices.contains(given)) => &format!("one of {listed}"),
            Some("integer") if !given.is_i64() => "a whole number",
            Some("number") if !given.is_number() => "a number",
            Some("boolean") if !given.is_boolean() => "yes or no",
            Some("string") if !given.is_string() => "text",
            Some("array") if !given.is_array() => "a list",
            _ => return None,
        };
        Some(format!("{name} takes {takes}, not “{}”.", bailiwick_text::one_line(&shown(&args[name]), 80)))
    })
}

fn shown(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Bool(is_on) => if *is_on { "yes" } else { "no" }.to_owned(),
        Value::Array(items) => items.iter().map(shown).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}

/// Arguments for a person to read: a line for each.
pub fn in_words(args: &Value) -> String {
    let given = args.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    given.map(|(name, value)| format!("{}: {}", name.replace('_', " "), shown(value))).collect::<Vec<_>>().join("\n")
}

/// A parser's complaint, without the names of Rust's types.
pub fn without_type_names(cause: &str) -> String {
    let Some((found, wanted)) = cause.rsplit_once(", expected ") else { return cause.to_owned() };
    let wanted = match wanted {
        "u16" | "u32" | "u64" | "usize" => "a whole number, 0 or more",
        "i64" => "a whole number",
        "f64" => "a number",
        "a boolean" => "true or false",
        "a sequence" => "a list",
        other => other,
    };
    format!("{found}, expected {wanted}")
}

pub fn terse(mut schema: Value, also_required: &[&str]) -> Value {
    if let Some(required) = schema["required"].as_array_mut() {
        required.extend(also_required.iter().map(|name| json!(name)));
    }
    let required = arguments(&schema).filter(|(.., required)| *required).map(|(name, argument, _)| {
        let mut argument = argument.clone();
        argument.as_object_mut().map(|keywords| keywords.shift_remove("description"));
        (name.to_owned(), argument)
    });
    schema["properties"] = Value::Object(required.collect());
    schema
}

/// Mends the slips that weaker models make: `"5"` for 5, one string for a list, null for an absent argument.
pub fn coerce(args: &Value, schema: &Value) -> Value {
    let given = args.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    let mended = given.map(|(name, value)| {
        let parsed = value.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
        let value = match (schema["properties"][name]["type"].as_str(), value, parsed) {
            (Some("integer" | "number" | "boolean" | "object"), _, Some(parsed)) => parsed,
            (Some("array"), _, Some(list @ Value::Array(_))) => list,
            (Some("array"), Value::String(_), _) => json!([value]),
            (Some("string"), Value::Number(number), _) => number.to_string().into(),
            _ => value.clone(),
        };
        (name.clone(), value)
    });
    Value::Object(mended.collect())
}

/// Some providers refuse type lists and unusual keywords; an optional argument is simply not required.
fn plain(argument: &Value) -> Value {
    let keywords = KEPT_KEYWORDS.iter().filter_map(|&keyword| {
        let value = match (keyword, argument.get(keyword)?) {
            ("type", Value::Array(types)) => types.iter().find(|kind| *kind != "null")?.clone(),
            ("enum", Value::Array(choices)) => choices.iter().filter(|choice| !choice.is_null()).cloned().collect(),
            ("items", items) => plain(items),
            ("properties", _) => arguments(argument).map(|(name, inner, _)| (name, plain(inner))).collect(),
            ("description", Value::String(text)) => text.replace('\n', " ").into(),
            (_, value) => value.clone(),
        };
        Some((keyword.to_owned(), value))
    });
    Value::Object(keywords.collect())
}
