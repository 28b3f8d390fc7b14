//! Renders a draft as a Markdown report and an SVG chart.

use super::{
    analysis::{Analysis, TextCounts},
    lane::Draft,
    plan::Measure,
};
use crate::model::text;

const MAX_CHART_LABEL_CHARS: usize = 20;

/// Joins `text` into one line and escapes its Markdown syntax.
fn escape_markdown(text: &str) -> String {
    text::join_lines(text)
        .chars()
        .flat_map(|c| "\\`*_[]<>|#~&".contains(c).then_some('\\').into_iter().chain([c]))
        .collect()
}

/// Formats `count` with the singular or plural of `noun`.
pub fn pluralize(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Formats the totals of `analysis`, as in "120 words in 2 texts".
pub fn format_totals(analysis: &Analysis) -> String {
    format!("{} in {}", pluralize(analysis.count_words(), "word"), pluralize(analysis.texts.len(), "text"))
}

/// Returns the top terms, or an empty slice if the plan does not include them.
fn get_requested_terms(draft: &Draft) -> &[(String, usize)] {
    if draft.basis.plan.measures.contains(&Measure::Terms) { &draft.analysis.top_terms } else { &[] }
}

pub fn format_top_term(draft: &Draft) -> Option<String> {
    get_requested_terms(draft)
        .first()
        .map(|(term, count)| format!("The top term is “{term}”, with {}.", pluralize(*count, "use")))
}

/// Formats a sentence for each skipped file. Returns `None` if there are none.
pub fn format_skipped(analysis: &Analysis) -> Option<String> {
    let notes: Vec<_> = analysis.skipped.iter().map(|(name, reason)| format!("Skipped {name}: {reason}.")).collect();
    Some(notes.join(" ")).filter(|notes| !notes.is_empty())
}

fn get_count(measure: Measure, counts: &TextCounts) -> Option<usize> {
    match measure {
        Measure::Words => Some(counts.words),
        Measure::Sentences => Some(counts.sentences),
        Measure::Lines => Some(counts.lines),
        Measure::Terms => None,
    }
}

/// Returns the plan's measures that have a count for each text.
fn list_count_measures(draft: &Draft) -> Vec<Measure> {
    draft.basis.plan.measures.iter().copied().filter(|measure| *measure != Measure::Terms).collect()
}

fn render_table(first_heading: &str, headings: &[&str], rows: impl Iterator<Item = (String, Vec<usize>)>) -> String {
    let mut table =
        format!("| {first_heading} | {} |\n|---|{}\n", headings.join(" | "), "---:|".repeat(headings.len()));
    for (name, numbers) in rows {
        table += &format!(
            "| {} | {} |\n",
            escape_markdown(&name),
            numbers.iter().map(usize::to_string).collect::<Vec<_>>().join(" | ")
        );
    }
    table
}

pub fn format_summary(title: &str, draft: &Draft) -> String {
    let mut summary = format!(
        "Published **{}**, a report on {}.",
        escape_markdown(&text::truncate_chars(title, 300)),
        format_totals(&draft.analysis)
    );
    let terms: Vec<_> =
        get_requested_terms(draft).iter().map(|(term, count)| format!("{} ({count})", escape_markdown(term))).collect();
    if !terms.is_empty() {
        summary += &format!("\n\nTop terms: {}.", terms.join(", "));
    }
    summary
}

pub fn render_markdown(title: &str, draft: &Draft) -> String {
    let mut report =
        format!("# {}\n\nA scripted example measured {}.\n", escape_markdown(title), format_totals(&draft.analysis));
    let measures = list_count_measures(draft);
    if !measures.is_empty() {
        let row = |text: &TextCounts| {
            (text.name.clone(), measures.iter().filter_map(|measure| get_count(*measure, text)).collect())
        };
        let headings: Vec<_> = measures.iter().map(|measure| measure.label()).collect();
        report += &format!("\n## Counts\n\n{}", render_table("Text", &headings, draft.analysis.texts.iter().map(row)));
    }
    if !get_requested_terms(draft).is_empty() {
        let rows = get_requested_terms(draft).iter().map(|(term, count)| (term.clone(), vec![*count]));
        let ignored: String =
            draft.basis.plan.ignored.iter().map(|word| format!(", “{}”", escape_markdown(word))).collect();
        report += &format!(
            "\n## Top terms\n\n{}\nLeft out: common English words{ignored}.\n",
            render_table("Term", &["Uses"], rows)
        );
    }
    report += "\n![Chart](chart.svg)\n";
    report.extend(format_skipped(&draft.analysis).map(|skipped| format!("\n{}\n", escape_markdown(&skipped))));
    report
}

/// Renders a bar chart of the top terms or, if there are none to show, of the first measure of each text.
pub fn render_chart(draft: &Draft) -> String {
    let (heading, bars) = match (get_requested_terms(draft), list_count_measures(draft).first()) {
        ([], Some(&measure)) => {
            let to_bar = |text: &TextCounts| Some((text.name.clone(), get_count(measure, text)?));
            (measure.label(), draft.analysis.texts.iter().filter_map(to_bar).collect())
        }
        (terms, _) => (Measure::Terms.label(), terms.to_vec()),
    };
    let max_value = bars.iter().map(|(_, value)| *value).max().unwrap_or(0).max(1);
    let height = 56 + 28 * bars.len();
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"640\" height=\"{height}\" viewBox=\"0 0 640 {height}\" \
         font-family=\"system-ui, sans-serif\" font-size=\"13\" fill=\"#1c1d22\">\n<title>{heading}</title>\n\
         <rect width=\"640\" height=\"{height}\" fill=\"#fff\"/>\n<text x=\"16\" y=\"28\" font-weight=\"600\">{heading}</text>\n"
    );
    for (row, (label, value)) in bars.iter().enumerate() {
        let label = text::truncate_chars(label, MAX_CHART_LABEL_CHARS);
        let label = html_escape::encode_text_minimal(&label);
        let y = 44 + 28 * row;
        let width = 400 * value / max_value;
        svg += &format!(
            "<text x=\"168\" y=\"{0}\" text-anchor=\"end\">{label}</text><rect x=\"176\" y=\"{y}\" width=\"{width}\" height=\"20\" \
             rx=\"3\" fill=\"#5558d9\"/><text x=\"{1}\" y=\"{0}\">{value}</text>\n",
            y + 15,
            184 + width,
        );
    }
    svg + "</svg>\n"
}
