//! The lane: measures the texts and saves a draft.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    Run, abort_as_blocked,
    analysis::{Analysis, Analyzer},
    load_json,
    plan::Plan,
    report, save_json,
};
use crate::model::{ErrorCode, Result, Task, display_name, text};

const DRAFT_PATH: &str = "/task/work/draft.json";
const MAX_FILE_BYTES: u64 = 32 * 1024 * 1024;

/// All inputs of an analysis. A draft with different inputs is stale.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct AnalysisInputs {
    pub plan: Plan,
    /// The path and size of each upload.
    uploads: Vec<(String, u64)>,
    description: String,
}

/// An unpublished analysis, with the inputs that it was computed from.
#[derive(Serialize, Deserialize)]
pub struct Draft {
    pub basis: AnalysisInputs,
    pub analysis: Analysis,
}

impl AnalysisInputs {
    pub async fn collect(run: &Run, task: &Task, plan: Plan) -> Result<Self> {
        let uploads =
            run.list_files("/task/uploads").await?.into_iter().map(|file| (file.path, file.size_bytes.unwrap_or(0)));
        Ok(Self { plan, uploads: uploads.collect(), description: task.description.clone() })
    }
}

impl Draft {
    pub async fn load(run: &Run) -> Result<Option<Self>> {
        load_json(run, DRAFT_PATH).await
    }
}

pub async fn take_turn(run: &Run, task: &Task, step_delay: Duration) -> Result<()> {
    let mut plan = Plan::load(run).await?.unwrap_or_default();
    plan.apply_comments(run).await?;
    let basis = AnalysisInputs::collect(run, task, plan).await?;
    run.call_tool("heartbeat", json!({ "progress": "Counting words" })).await?;
    tokio::time::sleep(step_delay).await;

    let mut analyzer = Analyzer::default();
    if basis.uploads.is_empty() {
        analyzer.add_text("the description".into(), basis.description.as_bytes());
    }
    for (path, size) in &basis.uploads {
        let name = display_name(path).to_string();
        if *size > MAX_FILE_BYTES {
            analyzer.analysis.skipped.push((name, format!("it is over {}", text::format_byte_size(MAX_FILE_BYTES))));
            continue;
        }
        let bytes = run.download(path).await?;
        let count_text = move || {
            analyzer.add_text(name, &bytes);
            analyzer
        };
        analyzer = tokio::task::spawn_blocking(count_text)
            .await
            .map_err(|error| ErrorCode::Internal.with_message(error.to_string()))?;
    }

    let analysis = analyzer.finish(&basis.plan);
    if analysis.count_words() == 0 {
        let skipped = report::format_skipped(&analysis).unwrap_or_default();
        return abort_as_blocked(
            run,
            &format!("There are no words to measure. {skipped} Attach a text file to a comment.").replace("  ", " "),
        )
        .await;
    }
    let summary = format!("Measured {} and left a draft of the report.", report::format_totals(&analysis));
    save_json(run, DRAFT_PATH, &Draft { basis, analysis }).await?;
    run.call_tool("finish_assignment", json!({ "result_summary": summary })).await
}
