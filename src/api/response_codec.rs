//! JSON codec for server function responses. Its one deserializer reads a struct only from an object.
//!
//! serde_json's deserializers also compile each struct's array form and inline their parser into every type, which
//! enlarges the wasm bundle.

use leptos::{
    server::codee::{Decoder, Encoder},
    server_fn::{Bytes, ContentType, Decodes, Encodes, Format, FormatType, codec::Post},
};
use serde::{
    Deserializer, Serialize,
    de::{
        DeserializeOwned, Error as _, IntoDeserializer, Visitor,
        value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer},
    },
};
use serde_json::{Error, Value};

/// The output encoding of every server function.
pub type JsonResponse = Post<ResponseCodec>;

pub struct ResponseCodec;

/// Deserializes `json` through [`ValueDeserializer`].
pub fn decode_response<T: DeserializeOwned>(json: &[u8]) -> Result<T, Error> {
    T::deserialize(ValueDeserializer(serde_json::from_slice(json)?))
}

/// Deserializes a parsed JSON value, calling only the visitor method that matches the requested type.
struct ValueDeserializer(Value);

type FieldsDeserializer =
    MapDeserializer<'static, Box<dyn Iterator<Item = (ValueDeserializer, ValueDeserializer)>>, Error>;
type ItemsDeserializer = SeqDeserializer<Box<dyn Iterator<Item = ValueDeserializer>>, Error>;

impl ValueDeserializer {
    #[inline(never)]
    fn into_fields(self) -> Result<FieldsDeserializer, Error> {
        let Value::Object(fields) = self.0 else { return Err(Error::custom("expected an object")) };
        Ok(MapDeserializer::new(Box::new(fields.into_iter().map(|(name, value)| (Self(name.into()), Self(value))))))
    }

    #[inline(never)]
    fn into_items(self) -> Result<ItemsDeserializer, Error> {
        let Value::Array(items) = self.0 else { return Err(Error::custom("expected a list")) };
        Ok(SeqDeserializer::new(Box::new(items.into_iter().map(Self))))
    }

    #[inline(never)]
    fn into_string(self) -> Result<String, Error> {
        serde_json::from_value(self.0)
    }
}

impl IntoDeserializer<'static, Error> for ValueDeserializer {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// Defines `Deserializer` methods, each of which calls a single visitor method.
macro_rules! deserialize_methods {
    ($($($method:ident($($unused:ty),*)),+ => |$value:ident, $visitor:ident| $visit:expr;)+) => {$($(
        fn $method<V: Visitor<'static>>(self, $(_: $unused,)* $visitor: V) -> Result<V::Value, Error> {
            let $value = self;
            $visit
        }
    )+)+};
}

type FieldNames = &'static [&'static str];

impl Deserializer<'static> for ValueDeserializer {
    type Error = Error;

    deserialize_methods! {
        deserialize_map(), deserialize_struct(&'static str, FieldNames) => |value, visitor| visitor.visit_map(value.into_fields()?);
        deserialize_seq(), deserialize_tuple(usize), deserialize_tuple_struct(&'static str, usize) =>
            |value, visitor| visitor.visit_seq(value.into_items()?);
        deserialize_string(), deserialize_char() => |value, visitor| visitor.visit_string(value.into_string()?);
        deserialize_str(), deserialize_identifier() => |value, visitor| visitor.visit_str(&value.into_string()?);
        deserialize_newtype_struct(&'static str) => |value, visitor| visitor.visit_newtype_struct(value);
        deserialize_ignored_any() => |_value, visitor| visitor.visit_unit();
        deserialize_option() => |value, visitor| if value.0.is_null() { visitor.visit_none() } else { visitor.visit_some(value) };
        deserialize_enum(&'static str, FieldNames) => |value, visitor| {
            let variant = match value.0 {
                Value::String(name) => Self(Value::Object([(name, Value::Null)].into_iter().collect())),
                _ => value,
            };
            visitor.visit_enum(MapAccessDeserializer::new(variant.into_fields()?))
        };
        deserialize_any(), deserialize_bool(), deserialize_unit(), deserialize_unit_struct(&'static str), deserialize_bytes(),
        deserialize_byte_buf(), deserialize_i8(), deserialize_i16(), deserialize_i32(), deserialize_i64(), deserialize_u8(),
        deserialize_u16(), deserialize_u32(), deserialize_u64(), deserialize_f32(), deserialize_f64() =>
            |value, visitor| value.0.deserialize_any(visitor);
    }
}

impl ContentType for ResponseCodec {
    const CONTENT_TYPE: &'static str = "application/json";
}

impl FormatType for ResponseCodec {
    const FORMAT_TYPE: Format = Format::Text;
}

impl<T: Serialize> Encodes<T> for ResponseCodec {
    type Error = Error;

    fn encode(response: &T) -> Result<Bytes, Error> {
        serde_json::to_vec(response).map(Bytes::from)
    }
}

impl<T: DeserializeOwned> Decodes<T> for ResponseCodec {
    type Error = Error;

    fn decode(json: Bytes) -> Result<T, Error> {
        decode_response(&json)
    }
}

/// Encodes an initial load, which is embedded in the server-rendered page.
impl<T: Serialize> Encoder<T> for ResponseCodec {
    type Error = Error;
    type Encoded = String;

    fn encode(response: &T) -> Result<String, Error> {
        String::from_utf8(swap_quotes(serde_json::to_vec(response)?)).map_err(Error::custom)
    }
}

impl<T: DeserializeOwned> Decoder<T> for ResponseCodec {
    type Error = Error;
    type Encoded = str;

    fn decode(json: &str) -> Result<T, Error> {
        // The constant condition keeps a deserializer for each response type out of the server's build.
        if cfg!(feature = "ssr") {
            return Err(Error::custom("only the browser decodes an initial load"));
        }
        decode_response(&swap_quotes(json.into()))
    }
}

/// Exchanges `"` and `'` in `json`. Leptos embeds the JSON in a script's string literal, where it would have to escape
/// each `"`.
fn swap_quotes(mut json: Vec<u8>) -> Vec<u8> {
    for byte in &mut json {
        *byte = match *byte {
            b'"' => b'\'',
            b'\'' => b'"',
            other => other,
        };
    }
    json
}
