//! The `report_usage` tool.

use serde_json::{Value, json};

use super::{Tool, ToolContext};
use crate::model::{ErrorCode, Result, UsageReport};

impl Tool for UsageReport {
    const NAME: &str = "report_usage";
    const USES_APPROVAL_POLICY: bool = false;

    async fn run(self, context: &mut ToolContext<'_>) -> Result<Value> {
        if context.agent.model.is_some() {
            return Err(ErrorCode::Forbidden.with_message("The server runs this agent, and records its usage itself."));
        }
        context.transaction.record_reported_usage(context.assignment_id, &self).await?;
        Ok(json!({}))
    }
}
