//! Bounds what one response to a hook carries, and so the size of the page that renders it.

use crate::model::{Assignment, Comment, Deliverable, Event, Message, Page, PendingApproval, SafeHtml, limits, text};

/// The limit for each list in a response. A list's first item is sent whatever its size.
const MAX_LIST_BYTES: usize = 512 * 1024;
/// The limit shared by the calls of one approval, and by the details of one event.
const MAX_ARGUMENTS_BYTES: usize = 128 * 1024;
/// A path, a name and a hash at their limits.
const FILE_ENTRY_BYTES: usize = 2 * limits::MAX_PATH_BYTES;

/// Counts the bytes that one list has used.
#[derive(Default)]
pub struct PageBudget {
    used_bytes: usize,
}

impl PageBudget {
    pub fn is_spent(&self) -> bool {
        self.used_bytes >= MAX_LIST_BYTES
    }

    /// Counts an item of `byte_count` bytes, and returns `true` if it may be sent.
    pub fn spend(&mut self, byte_count: usize) -> bool {
        let is_first = self.used_bytes == 0;
        self.used_bytes += byte_count;
        is_first || self.used_bytes <= MAX_LIST_BYTES
    }

    pub fn spend_on_json(&mut self, item: &impl serde::Serialize) -> bool {
        self.spend(serde_json::to_vec(item).map_or(0, |json| json.len()))
    }
}

/// An item whose size is estimated without serializing it.
pub trait EstimateBytes {
    fn estimate_bytes(&self) -> usize;
}

impl EstimateBytes for Comment {
    fn estimate_bytes(&self) -> usize {
        self.body.len() + self.body_html.len() + self.metadata.attachments.len() * FILE_ENTRY_BYTES / 4
    }
}

impl EstimateBytes for Message {
    fn estimate_bytes(&self) -> usize {
        self.text.len() + self.html.as_ref().map_or(0, SafeHtml::len)
    }
}

impl EstimateBytes for Assignment {
    fn estimate_bytes(&self) -> usize {
        let texts = [&self.instructions, &self.result_summary].into_iter().flatten().map(String::len);
        texts.chain(self.result_payload.artifacts.iter().map(|file| file.path.len())).sum()
    }
}

impl EstimateBytes for Deliverable {
    fn estimate_bytes(&self) -> usize {
        self.result_summary.len() + self.result_summary_html.len()
    }
}

/// Returns how many of the oldest `items` do not fit. `items` are ordered oldest first.
pub fn count_excess<T: EstimateBytes>(items: &[T]) -> usize {
    let mut budget = PageBudget::default();
    items.len() - items.iter().rev().take_while(|item| budget.spend(item.estimate_bytes())).count()
}

/// Removes the oldest `items` that do not fit, and returns `true` if there were any.
pub fn keep_newest<T: EstimateBytes>(items: &mut Vec<T>) -> bool {
    let excess_count = count_excess(items);
    items.drain(..excess_count);
    excess_count > 0
}

/// Shortens the summaries of the oldest `deliverables` that do not fit. The journal and the API have them whole.
pub fn abbreviate_deliverables(deliverables: &mut [Deliverable]) {
    let excess_count = count_excess(deliverables);
    for deliverable in &mut deliverables[..excess_count] {
        deliverable.result_summary = text::truncate_chars(&deliverable.result_summary, limits::MAX_TITLE_CHARS);
        deliverable.result_summary_html = crate::server::text::markdown::render(&deliverable.result_summary);
    }
}

/// Replaces each call's arguments that exceed its share of [`MAX_ARGUMENTS_BYTES`] with the start of their text.
pub fn abbreviate_approval(approval: &mut PendingApproval) {
    let share_bytes = MAX_ARGUMENTS_BYTES / approval.tools.len().max(1);
    for call in &mut approval.tools {
        call.tool_description = text::truncate_chars(&call.tool_description, share_bytes / 4);
        let json = call.arguments.as_text();
        if json.len() > share_bytes {
            let start = &json[..json.floor_char_boundary(share_bytes / 8)];
            call.omitted_bytes = Some((json.len() - start.len()) as u64);
            call.arguments = serde_json::Value::from(start).into();
        }
    }
}

/// Shortens long details of `events`, and then removes the last events that do not fit.
pub fn abbreviate_events(events: &mut Page<Event>) {
    let (mut budget, count) = (PageBudget::default(), events.data.len());
    events.data.retain_mut(|event| {
        let share_bytes = MAX_ARGUMENTS_BYTES / event.details.len().max(1);
        for text in event.details.iter_mut().flat_map(|detail| [&mut detail.label, &mut detail.text]) {
            if text.len() > share_bytes {
                let size = text::format_byte_size(text.len() as u64);
                *text = format!("{}… (the start of {size})", &text[..text.floor_char_boundary(share_bytes)]);
            }
        }
        budget.spend_on_json(event)
    });
    if events.data.len() < count {
        events.limit = events.data.len() as u32;
        events.has_more = true;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_item_may_exceed_the_budget() {
        let mut budget = PageBudget::default();
        assert!(budget.spend(MAX_LIST_BYTES + 1));
        assert!(!budget.spend(1));
    }
}
