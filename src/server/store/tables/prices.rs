//! Queries on `model_prices`, and the pricing of usage records.

use crate::{
    model::{ModelPrice, Result, TaskRef},
    server::store::{Conn, Sql, UnixMillis, sql},
};

/// Sets a record's cost from its model's price, rounded up to a millionth of a dollar, or to null without a price.
const SET_COST: &str = "UPDATE usage_records SET cost_micros = (
    SELECT ((input_tokens - cached_tokens) * input_micros + cached_tokens * cached_micros + output_tokens * output_micros + 999999) / 1000000
    FROM model_prices WHERE model_prices.model = usage_records.model)";
/// Excludes the records whose cost an agent reported, and those for which the provider sent no token counts.
const IS_PRICEABLE: &str = "is_cost_reported = 0 AND input_tokens + output_tokens > 0";

pub async fn list_all(conn: &mut Conn) -> Result<Vec<ModelPrice>> {
    let rows = sql!("SELECT model, input_micros, cached_micros, output_micros FROM model_prices ORDER BY model");
    let to_price = |(model, input_micros, cached_micros, output_micros)| ModelPrice {
        model,
        input_micros,
        cached_micros,
        output_micros,
    };
    Ok(rows.fetch_all(conn).await?.into_iter().map(to_price).collect())
}

/// Lists up to 100 models without a price that an agent is set to, or that have unpriced records.
pub async fn list_unpriced_models(conn: &mut Conn) -> Result<Vec<String>> {
    let text = format!(
        "SELECT model FROM agents WHERE model IS NOT NULL
         UNION SELECT model FROM usage_records WHERE cost_micros IS NULL AND {IS_PRICEABLE}
         EXCEPT SELECT model FROM model_prices ORDER BY 1 LIMIT 100"
    );
    Sql::new(text, &[]).fetch_all(conn).await
}

pub async fn set(conn: &mut Conn, price: &ModelPrice) -> Result<()> {
    sql!(
        "INSERT INTO model_prices (model, input_micros, cached_micros, output_micros) VALUES ($1, $2, $3, $4)
         ON CONFLICT (model) DO UPDATE SET input_micros = $2, cached_micros = $3, output_micros = $4",
        price.model,
        price.input_micros,
        price.cached_micros,
        price.output_micros
    )
    .execute(conn)
    .await?;
    Ok(())
}

/// Deletes the price of `model`, and returns `true` if it had one.
pub async fn delete(conn: &mut Conn, model: &str) -> Result<bool> {
    Ok(sql!("DELETE FROM model_prices WHERE model = $1", model).execute(conn).await? == 1)
}

/// Sets the cost of the record `id` from its model's price.
pub async fn price_record(conn: &mut Conn, id: i64) -> Result<()> {
    Sql::new(format!("{SET_COST} WHERE id = $1 AND {IS_PRICEABLE}"), &[&id]).execute(conn).await?;
    Ok(())
}

/// Applies the price of `model` to its unpriced records and to those since `start`. Returns the tasks that have them.
///
/// It increments those tasks' versions, because a snapshot holds the cost. It skips a locked task, to avoid a deadlock.
pub async fn reprice_records(conn: &mut Conn, model: &str, start: UnixMillis) -> Result<Vec<TaskRef>> {
    let condition = format!("model = $1 AND (cost_micros IS NULL OR created_at >= $2) AND {IS_PRICEABLE}");
    let increment_versions = format!(
        "UPDATE tasks SET version = version + 1 WHERE id IN (
             SELECT id FROM tasks WHERE number > 0 AND id IN (SELECT task_id FROM usage_records WHERE {condition})"
    );
    let tasks = Sql::new(increment_versions, &[&model, &start])
        .for_update_skip_locked(conn)
        .push(") RETURNING project_id, id")
        .fetch_all(conn)
        .await?;
    Sql::new(format!("{SET_COST} WHERE {condition}"), &[&model, &start]).execute(conn).await?;
    Ok(tasks.into_iter().map(|(project_id, task_id)| TaskRef { project_id, task_id }).collect())
}
