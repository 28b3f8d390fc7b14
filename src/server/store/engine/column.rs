//! Conversions between Rust types and the two column types, `BIGINT` and `TEXT`.

use serde_json::Value;
use sqlx::{Any, Decode, Row, Type, ValueRef, any::AnyRow, error::BoxDynError};

use crate::{
    model::{
        ActorId, AgentId, AgentRole, ApprovalRule, AssignmentId, AssignmentStatus, Attachment, AuthorKind, BoardColumn,
        CallId, CallToAction, CommentId, Deliverable, DeliveryId, DocumentId, Error, ErrorCode, EventDetail, EventId,
        EventKind, ExecutorKind, GrantId, GrantMatch, InviteId, JsonObject, KeyId, KnowledgeBaseId, McpServerId,
        MemberRole, MessageId, MessageKind, NotificationId, NotifyLevel, NumericId, Outcome, PendingApproval,
        PendingQuestion, ProjectId, ProviderKind, RequestId, ResultPayload, Resume, RunId, SafeHtml, Schedule,
        Severity, StringEnum, TaskId, TaskStatus, ThreadId, ThreadPurpose, TokenScope, Version, WakeReason,
        WebhookEvent, WebhookFormat, WebhookId, text,
    },
    server::{
        store::{UnixMillis, calls::CallState, cipher::Encrypted, credentials::CredentialKind, requests::RequestBody},
        text::search::Weights,
    },
};

/// The result of converting a value to or from its SQL representation.
pub type ConversionResult<T> = std::result::Result<T, BoxDynError>;

/// A bound SQL value. `NULL` keeps its type, which PostgreSQL requires.
#[derive(Clone, serde::Serialize)]
#[serde(untagged)]
pub enum Argument {
    Integer(Option<i64>),
    Text(Option<String>),
}

impl From<Option<i64>> for Argument {
    fn from(value: Option<i64>) -> Self {
        Self::Integer(value)
    }
}

impl From<Option<String>> for Argument {
    fn from(value: Option<String>) -> Self {
        Self::Text(value)
    }
}

/// A value that can be bound to a statement.
pub trait Param {
    fn to_argument(&self) -> ConversionResult<Argument>;
}

/// A value that can be read from one column of a row.
pub trait Column: Sized {
    fn read(row: &AnyRow, index: usize) -> ConversionResult<Self>;
}

/// A type that is stored as `Raw`, which is `i64` or `String`. It provides [`Param`] and [`Column`].
pub trait SqlValue: Sized {
    type Raw: Type<Any> + for<'a> Decode<'a, Any>;

    fn to_raw(&self) -> ConversionResult<Self::Raw>;
    fn from_raw(raw: Self::Raw) -> ConversionResult<Self>;
}

impl<T: SqlValue> Param for T
where
    Option<T::Raw>: Into<Argument>,
{
    fn to_argument(&self) -> ConversionResult<Argument> {
        Ok(Some(self.to_raw()?).into())
    }
}

impl<T: SqlValue> Param for Option<T>
where
    Option<T::Raw>: Into<Argument>,
{
    fn to_argument(&self) -> ConversionResult<Argument> {
        Ok(self.as_ref().map(T::to_raw).transpose()?.into())
    }
}

impl Param for Argument {
    fn to_argument(&self) -> ConversionResult<Argument> {
        Ok(self.clone())
    }
}

impl Param for &str {
    fn to_argument(&self) -> ConversionResult<Argument> {
        Ok(Some(reject_nul(self)?).into())
    }
}

impl<T: SqlValue> Column for T {
    fn read(row: &AnyRow, index: usize) -> ConversionResult<Self> {
        T::from_raw(row.try_get(index)?)
    }
}

impl<T: SqlValue> Column for Option<T> {
    fn read(row: &AnyRow, index: usize) -> ConversionResult<Self> {
        if row.try_get_raw(index)?.is_null() { Ok(None) } else { T::read(row, index).map(Some) }
    }
}

/// Copies `value`, or fails if it contains NUL. PostgreSQL cannot store one, so both databases reject it.
fn reject_nul(value: &str) -> ConversionResult<String> {
    if value.contains('\0') { Err(Error::invalid("text", text::NUL_ERROR_MESSAGE).into()) } else { Ok(value.into()) }
}

/// Implements [`SqlValue`] for each listed type, from its conversions to and from the raw type.
macro_rules! impl_sql_value {
    ($($rust_type:ty),+ => $raw:ty, |$value:ident| $to_raw:expr, |$raw_value:ident| $from_raw:expr) => {$(
        impl SqlValue for $rust_type {
            type Raw = $raw;

            fn to_raw(&self) -> ConversionResult<$raw> {
                let $value = self;
                Ok($to_raw)
            }

            fn from_raw($raw_value: $raw) -> ConversionResult<Self> {
                Ok($from_raw)
            }
        }
    )+};
}

impl_sql_value!(i64 => i64, |number| *number, |raw| raw);
impl_sql_value!(i32, u32 => i64, |number| (*number).into(), |raw| raw.try_into()?);
impl_sql_value!(u64 => i64, |number| (*number).try_into()?, |raw| raw.try_into()?);
impl_sql_value!(bool => i64, |flag| (*flag).into(), |raw| raw != 0);
impl_sql_value!(UnixMillis => i64, |time| time.0, |raw| Self(raw));
impl_sql_value!(
    ActorId, AgentId, AssignmentId, CallId, CommentId, DeliveryId, DocumentId, EventId, GrantId, InviteId, KeyId, KnowledgeBaseId,
    McpServerId, MessageId, NotificationId, ProjectId, RequestId, RunId, TaskId, ThreadId, Version, WebhookId
    => i64, |id| id.raw(), |raw| NumericId::from_raw(raw)
);
impl_sql_value!(String => String, |text| reject_nul(text)?, |raw| raw);
impl_sql_value!(Encrypted => String, |value| value.0.clone(), |raw| Self(raw));
impl_sql_value!(SafeHtml => String, |html| html.clone().into_string(), |raw| Self::from_sanitized(raw));
impl_sql_value!(
    AgentRole, AssignmentStatus, AuthorKind, BoardColumn, CallState, CredentialKind, ErrorCode, EventKind, ExecutorKind, GrantMatch,
    MemberRole, MessageKind, NotifyLevel, Outcome, ProviderKind, Severity, TaskStatus, ThreadPurpose, WakeReason, WebhookEvent,
    WebhookFormat
    => String, |variant| variant.as_str().into(), |raw| Self::from_str(&raw).ok_or_else(|| format!("unknown enum value `{raw}`"))?
);
impl_sql_value!(
    JsonObject, PendingApproval, PendingQuestion, RequestBody, ResultPayload, Resume, Schedule, TokenScope, Value,
    Vec<ApprovalRule>, Vec<Attachment>,
    Vec<CallToAction>, Vec<Deliverable>, Vec<EventDetail>, Vec<String>, Vec<WebhookEvent>, Weights
    => String, |value| serde_json::to_string(value)?, |raw| serde_json::from_str(&raw)?
);
