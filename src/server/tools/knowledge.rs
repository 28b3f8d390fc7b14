//! The `search_knowledge` tool.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Value, json};

use super::{Tool, ToolContext};
use crate::{
    model::{AgentId, Passage, Result, Validator, limits, request_types},
    server::{
        store::{Conn, knowledge},
        text::search,
    },
};

request_types! {
    /// Searches your knowledge bases by keywords, and returns the passages that match best.
    pub struct SearchKnowledge {
        query: String,
        /// How many passages: 5 by default, 20 at most.
        limit: Option<u32>,
    }
}

impl Tool for SearchKnowledge {
    const NAME: &str = "search_knowledge";

    async fn run(self, context: &mut ToolContext<'_>) -> Result<Value> {
        Ok(
            json!({ "passages": search_passages(context.transaction.conn(), context.agent.id, &self.query, self.limit).await? }),
        )
    }
}

const DEFAULT_RESULTS: u32 = 5;
const MAX_RESULTS: u32 = 20;

/// Returns the `limit` passages in `agent`'s knowledge bases with the highest BM25 scores for `query`.
pub async fn search_passages(conn: &mut Conn, agent: AgentId, query: &str, limit: Option<u32>) -> Result<Vec<Passage>> {
    let mut validator = Validator::default();
    let query = validator.validate_line("query", query, limits::MAX_QUERY_CHARS);
    validator.validate_range("limit", limit, 1, MAX_RESULTS);
    validator.finish()?;

    let passage_count = knowledge::count_searchable_passages(conn, agent).await?;
    let mut scores = HashMap::<_, f64>::new();
    for term in BTreeSet::from_iter(search::extract_terms(&query)) {
        let occurrences = knowledge::list_postings(conn, agent, &term).await?;
        let matching_count = occurrences.iter().map(|(_, weights)| weights.len()).sum();
        for (document, weights) in occurrences {
            for (position, weight) in weights {
                *scores.entry((document, position)).or_default() +=
                    search::score_term(weight, matching_count, passage_count);
            }
        }
    }
    let mut ranked = Vec::from_iter(scores);
    ranked.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
    let mut passages = Vec::new();
    for ((document, position), score) in ranked.into_iter().take(limit.unwrap_or(DEFAULT_RESULTS) as usize) {
        if let Some((document, text)) = knowledge::find_passage(conn, document, position).await? {
            passages.push(Passage { document, score: (score * 1000.0).round() / 1000.0, text: text.trim().into() });
        }
    }
    Ok(passages)
}
