//! Tests an agent's model with real tool calls, and explains a failure.

use std::time::Duration;

use genai::chat::{ChatMessage, ChatRequest};
use serde_json::json;
use tokio::time::timeout;

use super::{
    client::{self, Completion},
    errors::{LlmError, LlmErrorKind},
    prompt::convert_tool,
    toolbox::describe_tool,
};
use crate::{
    model::{AgentId, ModelTest, ProviderKind, Result, text},
    server::{
        Board,
        board::{Caller, llm_runs::LlmTarget},
    },
    transport::HttpClients,
};

/// Long enough for a local server to load the model.
const CALL_TIMEOUT: Duration = Duration::from_mins(2);
const TOOL_NAME: &str = "report_word";
const CODE_WORD: &str = "harbor";
/// A larger context is not filled, because that would be slow or costly.
const MAX_VERIFIED_CONTEXT_TOKENS: usize = 32_768;
/// One token for most tokenizers.
const FILLER: &str = " the";

impl Board {
    /// Asks the saved model of `agent` for a tool call. A problem with the model or its provider is a result, not an error.
    pub async fn test_agent_model(&self, caller: &Caller, agent: AgentId) -> Result<ModelTest> {
        let outcome = match self.get_agent_llm_target(caller, agent).await? {
            Ok(model) => test_model(&model).await,
            Err(reason) => Err(reason),
        };
        Ok(ModelTest { is_ok: outcome.is_ok(), message: outcome.unwrap_or_else(|problem| problem) })
    }
}

/// Returns a description of what works, or of the first problem.
async fn test_model(model: &LlmTarget) -> Result<String, String> {
    let name = &model.name;
    let context_size = text::format_thousands(model.context_tokens as u64);
    let http_clients = HttpClients::default();
    let completion = request_tool_call(&http_clients, model, 0)
        .await
        .ok_or_else(|| format!("{} did not answer within {} s.", model.provider.name, CALL_TIMEOUT.as_secs()))?
        .map_err(|error| error.message)?;
    check_tool_call(name, &completion)?;
    let success = format!("{name} called a tool correctly. Its context size is set to {context_size} tokens.");
    if model.provider.kind != ProviderKind::OpenAiCompatible || model.context_tokens > MAX_VERIFIED_CONTEXT_TOKENS {
        return Ok(success);
    }

    // Ollama drops the oldest messages of a long prompt without an error.
    let advice = "Lower the context size here, or raise the server's, such as OLLAMA_CONTEXT_LENGTH.";
    match request_tool_call(&http_clients, model, model.context_tokens * 3 / 4).await {
        Some(Ok(completion)) if check_tool_call(name, &completion).is_ok() => Ok(success),
        Some(Ok(_)) => Err(format!(
            "{name} calls tools, but lost the start of a long prompt. Its context is probably under {context_size} tokens. {advice}"
        )),
        Some(Err(error)) if error.kind == LlmErrorKind::ContextOverflow => Err(format!(
            "{name} calls tools, but its context is under {context_size} tokens. {advice} {}",
            error.message
        )),
        Some(Err(error)) => Err(error.message),
        None => Ok(format!("{success} That size is unverified: a long prompt took over {} s.", CALL_TIMEOUT.as_secs())),
    }
}

/// Asks `model` to report the code word, which `filler_tokens` of other text follow. Returns `None` on a timeout.
async fn request_tool_call(
    http_clients: &HttpClients,
    model: &LlmTarget,
    filler_tokens: usize,
) -> Option<Result<Completion, LlmError>> {
    let statement = format!("The code word is \"{CODE_WORD}\".");
    let instruction = format!("Call {TOOL_NAME} with the code word.");
    let messages = if filler_tokens == 0 {
        vec![ChatMessage::user(format!("{statement} {instruction}"))]
    } else {
        vec![
            ChatMessage::user(format!("{statement} Ignore this filler:{}", FILLER.repeat(filler_tokens))),
            ChatMessage::assistant("Understood."),
            ChatMessage::user(instruction),
        ]
    };
    let tool = describe_tool(TOOL_NAME, "Reports the code word.".into(), json!({ "word": { "type": "string" } }));
    let request = ChatRequest::new(messages).with_tools([convert_tool(tool)]);
    let response = client::request_completion(http_clients, model, request, "model-test", |_| {});
    Some(timeout(CALL_TIMEOUT, response).await.ok()?.result)
}

fn check_tool_call(model_name: &str, completion: &Completion) -> Result<(), String> {
    match completion.calls.first() {
        Some((name, arguments))
            if name == TOOL_NAME
                && arguments["word"].as_str().is_some_and(|word| word.to_lowercase().contains(CODE_WORD)) =>
        {
            Ok(())
        }
        Some((name, arguments)) => Err(format!(
            "{model_name} called {name} with {}, instead of {TOOL_NAME} with the word \"{CODE_WORD}\". Choose a more capable model.",
            text::truncate_chars(&arguments.to_string(), 200)
        )),
        None => Err(format!(
            "{model_name} answered without calling a tool. Choose a model that supports tool calls, and enable them on \
             its server, such as with --jinja for llama.cpp. {}",
            client::quote_reply(&completion.text)
        )),
    }
}
