//! The prices of models, which only administrators manage.

use crate::{
    model::{Done, Error, ModelPrice, NewModelPrice, PriceList, Result},
    server::{
        board::{Board, Caller, begin},
        budget::{Month, refresh_budget},
        store::{ChangeEvent, UnixMillis, budgets, prices},
    },
};

impl Board {
    pub async fn list_prices(&self, caller: &Caller) -> Result<PriceList> {
        caller.require_admin()?;
        let mut conn = self.database().read_snapshot().await?;
        Ok(PriceList {
            prices: prices::list_all(&mut conn).await?,
            unpriced_models: prices::list_unpriced_models(&mut conn).await?,
        })
    }

    /// Adds or replaces a model's price, and applies it to the model's unpriced calls and to all of this month's.
    ///
    /// Repricing the month lets an administrator correct a mistyped price that has used up a budget.
    pub async fn set_price(&self, caller: &Caller, new: NewModelPrice) -> Result<ModelPrice> {
        caller.require_admin()?;
        let price = new.validate()?;
        let mut command = begin!(self, caller, "set_price", new);
        let now = UnixMillis::now();
        prices::set(command.conn(), &price).await?;
        let month_start = Month::from_time(now).to_period()?.start;
        for task in prices::reprice_records(command.conn(), &price.model, month_start).await? {
            command.tx.publish_on_commit(ChangeEvent::TaskChanged(task));
        }
        for budget in budgets::list_all(command.conn()).await? {
            refresh_budget(&mut command.tx, budget.project_id, now).await?;
        }
        command.commit(price).await
    }

    /// Removes the price of `model`. Earlier calls keep their cost, and later ones are unpriced.
    pub async fn delete_price(&self, caller: &Caller, model: &str) -> Result<Done> {
        caller.require_admin()?;
        let mut command = begin!(self, caller, "delete_price", model);
        if !prices::delete(command.conn(), model).await? {
            return Err(Error::not_found("price"));
        }
        command.commit(Done {}).await
    }
}
