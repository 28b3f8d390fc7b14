//! A thin layer over sqlx's `Any` driver, so that each query is written once for both databases.

use std::{borrow::Cow, fmt::Write, panic::Location};

use futures::TryStreamExt;
use sqlx::{
    AssertSqlSafe, Row, SqlSafeStr, ValueRef,
    any::{AnyArguments, AnyRow, AnyTypeInfoKind},
};

use super::{
    column::{Argument, Column, ConversionResult, Param},
    dialect,
    sql_error::convert_error,
};
use crate::{
    model::{Error, ErrorCode, Page, Pagination, Result},
    server::{OrInternal, internal},
};

pub type Conn = sqlx::AnyConnection;

/// The maximum rows in one `INSERT`. Both databases take at least 32,766 parameters.
pub const BATCH_ROWS: usize = 200;
const MAX_PAGE_BYTES: usize = 64 << 20;

/// A statement with its arguments. Its text is built from literals and the schema's names; every value is bound.
pub struct Sql {
    text: Cow<'static, str>,
    arguments: ConversionResult<Vec<Argument>>,
    /// Where the statement was built, for the log.
    location: &'static Location<'static>,
}

type BoundQuery = sqlx::query::Query<'static, sqlx::Any, AnyArguments>;

/// `sql!("… $1", a)`, or `sql!(Row, "WHERE …", a)` to select whole records.
macro_rules! sql {
    ($text:literal $(, $param:expr)* $(,)?) => {
        $crate::server::store::Sql::new($text, &[$(&$param),*])
    };
    ($record:ty, $tail:literal $(, $param:expr)* $(,)?) => {
        $crate::server::store::Sql::select::<$record>($tail, &[$(&$param),*])
    };
}
pub(crate) use sql;

pub type Params<'a> = &'a [&'a (dyn Param + Sync)];

impl Sql {
    #[track_caller]
    pub fn new(text: impl Into<Cow<'static, str>>, params: Params) -> Self {
        Self {
            text: text.into(),
            arguments: params.iter().map(|param| param.to_argument()).collect(),
            location: Location::caller(),
        }
    }

    /// Returns `SELECT` of all columns of `R`, followed by `tail`.
    #[track_caller]
    pub fn select<R: Record>(tail: &str, params: Params) -> Self {
        Self::new(format!("SELECT {} FROM {} {tail}", R::COLUMNS.join(", "), R::TABLE), params)
    }

    /// Returns a multi-row `INSERT`. `params` holds the rows one after another.
    #[track_caller]
    pub fn insert(table: &str, columns: &[&str], params: Params) -> Self {
        let placeholders: Vec<_> = (1..=params.len()).map(|n| format!("${n}")).collect();
        let tuples: Vec<_> =
            placeholders.chunks(columns.len()).map(|placeholders| format!("({})", placeholders.join(", "))).collect();
        Self::new(format!("INSERT INTO {table} ({}) VALUES {}", columns.join(", "), tuples.join(", ")), params)
    }

    pub fn push(mut self, clause: &str) -> Self {
        self.text.to_mut().push_str(clause);
        self
    }

    /// Appends `clause`, in which `?` stands for `param`.
    pub fn push_bind(mut self, clause: &'static str, param: impl Param) -> Self {
        self.arguments = self.arguments.and_then(|mut arguments| {
            arguments.push(param.to_argument()?);
            self.text.to_mut().push_str(&clause.replace('?', &format!("${}", arguments.len())));
            Ok(arguments)
        });
        self
    }

    /// Returns the bound query, and a function that converts and logs its error.
    fn into_query(self) -> Result<(BoundQuery, impl Fn(sqlx::Error) -> Error)> {
        let arguments = self.arguments.map_err(conversion_error)?;
        // Cloning a `SqlStr` increments an `Arc`, except for the first clone of an owned one.
        let text = AssertSqlSafe(self.text).into_sql_str().clone();
        let query = arguments.into_iter().fold(sqlx::query(text.clone()), |query, argument| match argument {
            Argument::Integer(value) => query.bind(value),
            Argument::Text(value) => query.bind(value),
        });
        Ok((query, move |error| convert_error(&error, Some(text.as_str()), self.location)))
    }

    /// Executes the statement, and returns the number of affected rows.
    pub async fn execute(self, conn: &mut Conn) -> Result<u64> {
        let (query, on_error) = self.into_query()?;
        Ok(query.execute(conn).await.map_err(on_error)?.rows_affected())
    }

    /// Executes `statements` in order. SQLite gets them as one batch, because a call to its thread costs more than most do.
    pub async fn execute_all(statements: Vec<Self>, conn: &mut Conn) -> Result<()> {
        if statements.len() < 2 || dialect::Dialect::from_conn(conn) == dialect::Dialect::Postgres {
            for statement in statements {
                statement.execute(conn).await?;
            }
            return Ok(());
        }
        let location = statements[0].location;
        let mut text = String::new();
        let mut arguments = Vec::new();
        for statement in statements {
            let mut pieces = statement.text.split('$');
            text.extend([";"].into_iter().skip(usize::from(text.is_empty())).chain(pieces.next()));
            for piece in pieces {
                let (placeholder, rest) =
                    piece.split_at(piece.find(|c: char| !c.is_ascii_digit()).unwrap_or(piece.len()));
                let placeholder = arguments.len() + placeholder.parse::<usize>().or_internal()?;
                write!(text, "${placeholder}{rest}").or_internal()?;
            }
            arguments.extend(statement.arguments.map_err(conversion_error)?);
        }
        Self { text: text.into(), arguments: Ok(arguments), location }.execute(conn).await?;
        Ok(())
    }

    pub async fn fetch_optional<T: FromRow>(self, conn: &mut Conn) -> Result<Option<T>> {
        let (query, on_error) = self.into_query()?;
        let row = query.fetch_optional(conn).await.map_err(on_error)?;
        row.as_ref().map(T::from_row).transpose().map_err(conversion_error)
    }

    /// Returns the first row, or a `NotFound` error that names `what`.
    pub async fn fetch_one<T: FromRow>(self, conn: &mut Conn, what: &str) -> Result<T> {
        self.fetch_optional(conn).await?.ok_or_else(|| Error::not_found(what))
    }

    pub async fn fetch_all<T: FromRow>(self, conn: &mut Conn) -> Result<Vec<T>> {
        let (query, on_error) = self.into_query()?;
        let rows = query.fetch_all(conn).await.map_err(on_error)?;
        rows.iter().map(T::from_row).collect::<ConversionResult<_>>().map_err(conversion_error)
    }

    /// Runs a query that sorts newest first, and returns its rows oldest first.
    pub async fn fetch_all_reversed<T: FromRow>(self, conn: &mut Conn) -> Result<Vec<T>> {
        let mut rows = self.fetch_all(conn).await?;
        rows.reverse();
        Ok(rows)
    }

    pub async fn exists(self, conn: &mut Conn) -> Result<bool> {
        let (query, on_error) = self.into_query()?;
        Ok(query.fetch_optional(conn).await.map_err(on_error)?.is_some())
    }

    /// Like [`Self::all`], for a row count that a client chose. It fails once the rows pass [`MAX_PAGE_BYTES`].
    pub async fn fetch_page_rows<T: FromRow>(self, conn: &mut Conn) -> Result<Vec<T>> {
        let (query, on_error) = self.into_query()?;
        let mut stream = query.fetch(conn);
        let mut rows = Vec::new();
        let mut byte_count = 0;
        while let Some(row) = stream.try_next().await.map_err(&on_error)? {
            byte_count += count_text_bytes(&row);
            if byte_count > MAX_PAGE_BYTES && !rows.is_empty() {
                let message =
                    format!("This page is over the limit of 64 MiB. Ask for at most {} rows with `limit`.", rows.len());
                return Err(ErrorCode::TooLarge.with_message(message));
            }
            rows.push(row);
        }
        rows.iter().map(T::from_row).collect::<ConversionResult<_>>().map_err(conversion_error)
    }

    /// Returns the rows in `window`, sorted by `order`, with their total count.
    pub async fn fetch_page<T: FromRow>(
        self,
        conn: &mut Conn,
        order: &'static str,
        window: Pagination,
    ) -> Result<Page<T>> {
        self.fetch_page_with_total(None, conn, order, window).await
    }

    /// Like [`Self::fetch_page`], but skips the count query if `total` is given.
    pub async fn fetch_page_with_total<T: FromRow>(
        self,
        total: Option<u32>,
        conn: &mut Conn,
        order: &'static str,
        window: Pagination,
    ) -> Result<Page<T>> {
        let arguments = self.arguments.map_err(conversion_error)?;
        let location = self.location;
        let next = arguments.len() + 1;
        let bounds = [window.limit, window.offset].map(|bound| Argument::Integer(Some(bound.into())));
        let windowed = Ok([&arguments[..], &bounds].concat());
        let text = format!("{} ORDER BY {order} LIMIT ${next} OFFSET ${}", self.text, next + 1);
        let rows: Vec<T> = Self { text: text.into(), arguments: windowed, location }.fetch_page_rows(conn).await?;

        let is_last_page = rows.len() < window.limit as usize && (window.offset == 0 || !rows.is_empty());
        let total = if is_last_page {
            window.offset + rows.len() as u32
        } else if let Some(total) = total {
            total
        } else {
            let text = format!("SELECT COUNT(*) FROM ({}) AS counted", self.text);
            Self { text: text.into(), arguments: Ok(arguments), location }.fetch_one(conn, "count").await?
        };
        Ok(window.to_page(rows, total))
    }
}

fn count_text_bytes(row: &AnyRow) -> usize {
    let is_text = |index: &usize| {
        row.try_get_raw(*index).is_ok_and(|value| !value.is_null() && value.type_info().kind() == AnyTypeInfoKind::Text)
    };
    (0..row.len()).filter(is_text).filter_map(|index| row.try_get_unchecked::<&str, _>(index).ok()).map(str::len).sum()
}

pub trait FromRow: Sized {
    fn from_row(row: &AnyRow) -> ConversionResult<Self>;
}

impl<T: Column> FromRow for T {
    fn from_row(row: &AnyRow) -> ConversionResult<Self> {
        T::read(row, 0)
    }
}

macro_rules! tuple_rows {
    ($(($($column:ident $index:tt),+))+) => {$(
        impl<$($column: Column),+> FromRow for ($($column,)+) {
            fn from_row(row: &AnyRow) -> ConversionResult<Self> {
                Ok(($($column::read(row, $index)?,)+))
            }
        }
    )+};
}
tuple_rows!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));

/// A struct whose fields are a table's columns.
pub trait Record: FromRow + Sync {
    const TABLE: &str;
    const COLUMNS: &[&str];

    fn params(&self) -> Vec<&(dyn Param + Sync)>;

    fn insert_statement(&self) -> Sql {
        Sql::insert(Self::TABLE, Self::COLUMNS, &self.params())
    }

    fn insert(&self, conn: &mut Conn) -> impl Future<Output = Result<()>> + Send {
        async move { self.insert_statement().execute(conn).await.map(drop) }
    }

    /// Inserts many rows with few statements.
    fn insert_all(rows: &[Self], conn: &mut Conn) -> impl Future<Output = Result<()>> + Send {
        async move {
            for batch in rows.chunks(BATCH_ROWS) {
                let insertion =
                    Sql::insert(Self::TABLE, Self::COLUMNS, &batch.iter().flat_map(Self::params).collect::<Vec<_>>());
                insertion.execute(conn).await?;
            }
            Ok(())
        }
    }

    /// Inserts the row unless its key exists. Returns `true` if it was inserted.
    fn insert_if_absent(&self, conn: &mut Conn) -> impl Future<Output = Result<bool>> + Send {
        async move { Ok(self.insert_statement().push(" ON CONFLICT DO NOTHING").execute(conn).await? == 1) }
    }

    /// Returns an `UPDATE` of every column. The first column is the key.
    fn update_statement(&self) -> Sql {
        let mut text = format!("UPDATE {} SET", Self::TABLE);
        for (column, placeholder) in Self::COLUMNS.iter().zip(1..).skip(1) {
            let _infallible = write!(text, " {column} = ${placeholder},");
        }
        Sql::new(format!("{} WHERE {} = $1", text.trim_end_matches(','), Self::COLUMNS[0]), &self.params())
    }

    fn update(&self, conn: &mut Conn) -> impl Future<Output = Result<()>> + Send {
        async move { self.update_statement().execute(conn).await.map(drop) }
    }
}

/// Declares a struct whose fields are columns of a table. In one that is only read, `= "SQL"` computes a field.
macro_rules! record {
    ($(#[$meta:meta])* pub struct $name:ident in $table:literal { $($(#[$field_meta:meta])* $field:ident: $kind:ty $(= $expression:literal)?,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Debug)]
        pub struct $name {
            $($(#[$field_meta])* pub $field: $kind,)+
        }

        impl $crate::server::store::engine::sql::FromRow for $name {
            fn from_row(row: &sqlx::any::AnyRow) -> $crate::server::store::engine::column::ConversionResult<Self> {
                let mut columns = 0..;
                let mut next = || columns.next().unwrap_or_default();
                Ok(Self { $($field: $crate::server::store::engine::column::Column::read(row, next())?,)+ })
            }
        }

        impl $crate::server::store::Record for $name {
            const TABLE: &str = $table;
            const COLUMNS: &[&str] = &[$(concat!($($expression, " AS ",)? stringify!($field))),+];

            fn params(&self) -> Vec<&(dyn $crate::server::store::engine::column::Param + Sync)> {
                vec![$(&self.$field),+]
            }
        }
    };
}
pub(crate) use record;

/// Unwraps a client error that a conversion raised. Any other is internal.
fn conversion_error(error: sqlx::error::BoxDynError) -> Error {
    match error.downcast::<Error>() {
        Ok(error) => *error,
        Err(cause) => internal(cause),
    }
}
