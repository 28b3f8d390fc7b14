//! The parts of the Chat Completions format that `genai` loses: tool calls without an `index`, and Gemini's signatures.

use genai::chat::{ChatMessage, ChatRequest, ChatRole, ContentPart, ToolCall};
use serde_json::{Value, json};

/// Assembles tool calls from the deltas of a stream.
#[derive(Default)]
pub struct CallAssembler {
    calls: Vec<PartialCall>,
}

#[derive(Default)]
struct PartialCall {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
    signature: Option<String>,
}

impl CallAssembler {
    /// Adds the tool call deltas of one stream `chunk`, and returns the number of bytes that it stored.
    pub fn push(&mut self, chunk: &Value) -> usize {
        let deltas = chunk["choices"][0]["delta"]["tool_calls"].as_array();
        deltas.into_iter().flatten().map(|delta| self.push_delta(delta)).sum()
    }

    fn push_delta(&mut self, delta: &Value) -> usize {
        let index = delta["index"].as_u64();
        let id = delta["id"].as_str().unwrap_or_default();
        let name = delta["function"]["name"].as_str().unwrap_or_default();
        let arguments = match &delta["function"]["arguments"] {
            Value::Null => String::new(),
            Value::String(fragment) => fragment.clone(),
            object => object.to_string(),
        };
        let signature = delta["extra_content"]["google"]["thought_signature"].as_str();

        // Some servers omit `index` or always send 0. A name then starts a call, unless the id shows a continuation.
        let continues = |call: &PartialCall| {
            name.is_empty() || call.name.is_empty() || if id.is_empty() { index.is_some() } else { call.id == id }
        };
        let latest = self.calls.iter().rposition(|call| index.is_none() || call.index == index);
        let existing = latest.filter(|latest| continues(&self.calls[*latest]));
        if existing.is_none() {
            self.calls.push(PartialCall { index, id: id.into(), ..PartialCall::default() });
        }
        let last_index = self.calls.len() - 1;
        let call = &mut self.calls[existing.unwrap_or(last_index)];
        if !name.is_empty() {
            call.name = name.into();
        }
        call.arguments += &arguments;
        call.signature = signature.map(String::from).or(call.signature.take());
        let overhead_bytes = if existing.is_none() { size_of::<PartialCall>() + id.len() + name.len() } else { 0 };
        overhead_bytes + arguments.len() + signature.map_or(0, str::len)
    }

    /// Returns each call, preceded by its signature. Arguments that are not JSON become a JSON string.
    pub fn into_parts(self) -> impl Iterator<Item = ContentPart> {
        self.calls.into_iter().flat_map(|PartialCall { id, name, arguments, signature, .. }| {
            let fn_arguments = serde_json::from_str(&arguments).unwrap_or(Value::String(arguments));
            let call = ToolCall { call_id: id, fn_name: name, fn_arguments, thought_signatures: None };
            signature.map(ContentPart::ThoughtSignature).into_iter().chain([call.into()])
        })
    }
}

/// Removes the system prompt and the messages from `request`, and returns them as the `messages` field.
pub fn take_messages(request: &mut ChatRequest) -> Value {
    let system = request.system.take().map(|system| json!({ "role": "system", "content": system }));
    system.into_iter().chain(std::mem::take(&mut request.messages).into_iter().flat_map(encode_message)).collect()
}

fn encode_message(message: ChatMessage) -> Vec<Value> {
    let content = message.content;
    let text = content.texts().join("\n\n");
    match message.role {
        ChatRole::Tool => content
            .into_parts()
            .into_iter()
            .filter_map(ContentPart::into_tool_response)
            .map(|result| json!({ "role": "tool", "content": result.content, "tool_call_id": result.call_id }))
            .collect(),
        ChatRole::Assistant => {
            let mut encoded = json!({ "role": "assistant", "content": text });
            let calls: Vec<_> = content.tool_calls().into_iter().map(encode_call).collect();
            if !calls.is_empty() {
                encoded["tool_calls"] = calls.into();
            }
            if let Some(reasoning) = content.parts().iter().find_map(ContentPart::as_reasoning_content) {
                encoded["reasoning_content"] = reasoning.into();
            }
            vec![encoded]
        }
        _ if content.is_text_only() => vec![json!({ "role": "user", "content": text })],
        _ => {
            let parts: Vec<_> = content.into_parts().into_iter().map(encode_user_part).collect();
            vec![json!({ "role": "user", "content": parts })]
        }
    }
}

fn encode_call(call: &ToolCall) -> Value {
    let function = json!({ "name": call.fn_name, "arguments": call.fn_arguments.to_string() });
    let mut encoded = json!({ "type": "function", "id": call.call_id, "function": function });
    if let Some(signature) = call.thought_signatures.iter().flatten().next() {
        encoded["extra_content"] = json!({ "google": { "thought_signature": signature } });
    }
    encoded
}

fn encode_user_part(part: ContentPart) -> Value {
    match part {
        ContentPart::Binary(image) if image.is_image() => {
            json!({ "type": "image_url", "image_url": { "url": image.into_url() } })
        }
        ContentPart::Binary(file) => {
            let name = file.name.clone();
            json!({ "type": "file", "file": { "filename": name, "file_data": file.into_url() } })
        }
        other => json!({ "type": "text", "text": other.into_text().unwrap_or_default() }),
    }
}
