//! Token usage, prices, budgets and cost reports. Money is an integer number of millionths of a US dollar.

use super::{
    AssignmentId, Error, MemberRole, ProjectId, Result, Timestamp, Validator, request_types, response_types, text,
};

const MICROS_PER_DOLLAR: u64 = 1_000_000;
const MICROS_PER_CENT: u64 = 10_000;
const MAX_MODEL_CHARS: usize = 200;
/// The limit on each token count of one call. With `MAX_PRICE_MICROS`, it keeps a cost's arithmetic within an `i64`.
pub const MAX_CALL_TOKENS: u64 = 1_000_000_000;
const MAX_PRICE_MICROS: u64 = 2_000 * MICROS_PER_DOLLAR;
const MAX_CALL_COST_MICROS: u64 = 100_000 * MICROS_PER_DOLLAR;
const MAX_BUDGET_MICROS: u64 = 1_000_000_000 * MICROS_PER_DOLLAR;
/// The share of a budget at which people are notified.
pub const BUDGET_WARNING_PERCENT: u64 = 80;

/// The tokens of one model call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TokenUsage {
    /// Includes `cached_tokens`.
    pub input_tokens: u64,
    pub cached_tokens: u64,
    pub output_tokens: u64,
}

request_types! {
    /// Records the tokens or the cost of model calls that you made yourself since your last report. Report only
    /// measured values, never estimates.
    pub struct UsageReport {
        /// Such as anthropic/claude-sonnet-4-5.
        pub model: String,
        /// Includes the cached tokens.
        pub input_tokens: Option<u64>,
        /// The input tokens that were read from the provider's cache.
        pub cached_tokens: Option<u64>,
        pub output_tokens: Option<u64>,
        /// The cost in millionths of a US dollar. Without it, the model's price applies.
        pub cost_micros: Option<u64>,
    }

    /// A model's prices, in millionths of a US dollar for a million tokens.
    pub struct NewModelPrice {
        /// As in an agent's `model` or a usage report.
        pub model: String,
        pub input_micros: u64,
        /// For input tokens that were read from the provider's cache; `input_micros` by default.
        pub cached_micros: Option<u64>,
        pub output_micros: u64,
    }

    pub struct BudgetEdit {
        /// Millionths of a US dollar for each calendar month in UTC.
        pub monthly_micros: u64,
    }

    /// What a form on a cost page submits.
    #[serde(rename_all = "snake_case")]
    pub enum CostChange {
        /// `None` removes the budget.
        SetBudget(ProjectId, Option<BudgetEdit>),
        SetPrice(NewModelPrice),
        DeletePrice(String),
    }
}

response_types! {
    /// A model's prices, in millionths of a US dollar for a million tokens.
    pub struct ModelPrice {
        pub model: String,
        pub input_micros: u64,
        pub cached_micros: u64,
        pub output_micros: u64,
    }

    /// Every price, and the models that need one.
    pub struct PriceList {
        pub prices: Vec<ModelPrice>,
        /// The models without a price that an agent is set to, or that have unpriced usage.
        pub unpriced_models: Vec<String>,
    }

    /// One model call, or one report by an agent.
    pub struct UsageRecord {
        pub assignment_id: AssignmentId,
        pub model: String,
        /// Includes the cached tokens.
        pub input_tokens: u64,
        pub cached_tokens: u64,
        pub output_tokens: u64,
        /// Millionths of a US dollar. Null while the call is unpriced.
        pub cost_micros: Option<u64>,
        /// True when the agent reported the cost, which no price then changes.
        pub is_cost_reported: bool,
        pub created_at: Timestamp,
    }

    /// The sums over a set of calls.
    #[derive(Copy, Default)]
    pub struct UsageTotals {
        pub call_count: u64,
        /// The calls that have no price, and so are missing from `cost_micros`.
        pub unpriced_call_count: u64,
        /// Includes the cached tokens.
        pub input_tokens: u64,
        pub cached_tokens: u64,
        pub output_tokens: u64,
        /// The estimated cost of the priced calls, in millionths of a US dollar.
        pub cost_micros: u64,
    }

    /// The usage of one task, schedule, agent, model or project.
    pub struct CostGroup {
        /// Null for a model, and for the group of everything that was deleted.
        pub id: Option<String>,
        pub name: String,
        /// The path of its page in the app, if it has one.
        pub page_url: Option<String>,
        pub usage: UsageTotals,
    }

    /// The usage of one day in UTC.
    pub struct DailyCost {
        /// Such as 2027-01-31.
        pub date: String,
        pub usage: UsageTotals,
    }

    /// A project's monthly budget, and its use in the current month.
    pub struct Budget {
        /// Millionths of a US dollar. Null when the project has no budget.
        pub monthly_micros: Option<u64>,
        pub spent_micros: u64,
        /// True while the project's work waits for the budget.
        pub is_reached: bool,
        /// The start of the next month in UTC.
        pub resets_at: Timestamp,
    }

    /// The usage of one calendar month in UTC. Each list of groups has the 100 with the highest cost, highest first.
    pub struct CostReport {
        /// Such as 2027-01.
        pub month: String,
        pub previous_month: String,
        /// Null for the current month.
        pub next_month: Option<String>,
        pub total: UsageTotals,
        /// Every day of the month.
        pub days: Vec<DailyCost>,
        /// Empty in a project's report.
        pub by_project: Vec<CostGroup>,
        /// Tasks and chats. Empty in the report of all projects, as is `by_schedule`.
        pub by_task: Vec<CostGroup>,
        pub by_schedule: Vec<CostGroup>,
        pub by_agent: Vec<CostGroup>,
        pub by_model: Vec<CostGroup>,
    }

    /// What a project's cost page shows.
    pub struct ProjectCosts {
        pub role: MemberRole,
        pub report: CostReport,
        pub budget: Budget,
    }

    /// What the administrators' cost page shows.
    pub struct ServerCosts {
        pub report: CostReport,
        pub price_list: PriceList,
    }
}

impl TokenUsage {
    /// Returns the sum of the input and output tokens.
    pub fn total_tokens(self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl UsageReport {
    /// Returns the normalized model name and the token counts, or else the validation errors.
    pub(crate) fn validate(&self) -> Result<(String, TokenUsage)> {
        let mut validator = Validator::default();
        let model = validator.validate_line("model", &self.model, MAX_MODEL_CHARS);
        let [input_tokens, cached_tokens, output_tokens] = [
            ("input_tokens", self.input_tokens),
            ("cached_tokens", self.cached_tokens),
            ("output_tokens", self.output_tokens),
        ]
        .map(|(field, count)| {
            let count = count.unwrap_or(0);
            if count > MAX_CALL_TOKENS {
                validator.add_error(field, format!("must be at most {MAX_CALL_TOKENS}"));
            }
            count
        });
        let usage = TokenUsage { input_tokens, cached_tokens, output_tokens };
        validator.require(
            cached_tokens <= input_tokens,
            "cached_tokens",
            "must not exceed input_tokens, which includes them",
        );
        let has_usage = usage.total_tokens() > 0 || self.cost_micros.is_some();
        validator.require(has_usage, "cost_micros", "is required without input_tokens or output_tokens");
        validate_amount(&mut validator, "cost_micros", self.cost_micros.unwrap_or(0), MAX_CALL_COST_MICROS);
        validator.into_result((model, usage))
    }
}

impl NewModelPrice {
    /// Returns the price with its defaults, or else the validation errors.
    pub(crate) fn validate(&self) -> Result<ModelPrice> {
        let mut validator = Validator::default();
        let Self { input_micros, cached_micros, output_micros, .. } = *self;
        let model = validator.validate_line("model", &self.model, MAX_MODEL_CHARS);
        validate_amount(&mut validator, "input_micros", input_micros, MAX_PRICE_MICROS);
        validate_amount(&mut validator, "cached_micros", cached_micros.unwrap_or(0), MAX_PRICE_MICROS);
        validate_amount(&mut validator, "output_micros", output_micros, MAX_PRICE_MICROS);
        let cached_micros = cached_micros.unwrap_or(input_micros);
        validator.into_result(ModelPrice { model, input_micros, cached_micros, output_micros })
    }
}

impl BudgetEdit {
    pub(crate) fn validate(&self) -> Result<()> {
        let mut validator = Validator::default();
        validate_amount(&mut validator, "monthly_micros", self.monthly_micros, MAX_BUDGET_MICROS);
        validator.finish()
    }
}

impl UsageTotals {
    /// Formats the cost, as in `$0.42`, `$0.42 + unpriced` or `Unpriced`.
    pub fn format_cost(&self) -> String {
        match self.unpriced_call_count {
            0 => format_dollars(self.cost_micros),
            count if count == self.call_count => "Unpriced".into(),
            _ => format!("{} + unpriced", format_dollars(self.cost_micros)),
        }
    }
}

impl std::ops::Add for UsageTotals {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            call_count: self.call_count + other.call_count,
            unpriced_call_count: self.unpriced_call_count + other.unpriced_call_count,
            input_tokens: self.input_tokens + other.input_tokens,
            cached_tokens: self.cached_tokens + other.cached_tokens,
            output_tokens: self.output_tokens + other.output_tokens,
            cost_micros: self.cost_micros + other.cost_micros,
        }
    }
}

fn validate_amount(validator: &mut Validator, field: &str, micros: u64, max_micros: u64) {
    if micros > max_micros {
        validator.add_error(field, format!("must be at most {}", format_dollars(max_micros)));
    }
}

/// Formats `micros` to the nearest cent, as in `$1,234.50`. An amount that would round to zero is `<$0.01`.
pub fn format_dollars(micros: u64) -> String {
    match micros.saturating_add(MICROS_PER_CENT / 2) / MICROS_PER_CENT {
        0 if micros > 0 => "<$0.01".into(),
        cents => format!("${}.{:02}", text::format_thousands(cents / 100), cents % 100),
    }
}

/// Formats `micros` as an exact number of dollars that [`parse_dollars`] accepts, as in `3` or `0.075`.
pub fn format_exact_dollars(micros: u64) -> String {
    let number = format!("{}.{:06}", micros / MICROS_PER_DOLLAR, micros % MICROS_PER_DOLLAR);
    number.trim_end_matches('0').trim_end_matches('.').into()
}

/// Parses a number of dollars that a person typed into `field`, and returns it in millionths.
pub fn parse_dollars(field: &str, input: &str) -> Result<u64> {
    let dollars = text::parse_number(text::trim(input).trim_start_matches('$'))
        .map_err(|message| Error::invalid(field, message))?;
    let micros = (dollars * MICROS_PER_DOLLAR as f64).round();
    if dollars < 0.0 || micros / MICROS_PER_DOLLAR as f64 != dollars {
        return Err(Error::invalid(field, "must be 0 or more, with at most 6 decimal places"));
    }
    Ok(micros as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nonzero_amount_is_never_formatted_as_zero() {
        let formatted = [0, 1, 4_999, 5_000, 420_000, 1_234_499_999].map(format_dollars);
        assert_eq!(formatted, ["$0.00", "<$0.01", "<$0.01", "$0.01", "$0.42", "$1,234.50"]);
    }

    #[test]
    fn typed_dollars_are_parsed_exactly() {
        for micros in [0, 1, 75_000, 290_000, 1_100_000, 10_000_000, MAX_BUDGET_MICROS - 1] {
            assert_eq!(parse_dollars("price", &format_exact_dollars(micros)), Ok(micros));
        }
        assert_eq!(parse_dollars("price", " $2,5 "), Ok(2_500_000));
        for invalid in ["", "-1", "0.0000001", "1,500", "free"] {
            assert!(parse_dollars("price", invalid).is_err(), "{invalid}");
        }
    }
}
