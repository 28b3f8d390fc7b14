//! Handoffs, with their artifacts and deliverables.

use super::{
    AssignmentId, SafeHtml, ThreadId, Timestamp, Validator, WorkspacePath, limits, request_types, response_types, text,
};

request_types! {
    /// What an agent reports when its turn ends.
    #[derive(Default)]
    pub struct Handoff {
        /// What was done, or why it could not be. At least 30 characters.
        pub result_summary: Option<String>,
        /// Workspace files that already exist. Completing a task needs at least one.
        pub artifacts: Option<Vec<ArtifactPath>>,
        /// One line, at most 200 characters.
        pub findings: Option<String>,
        /// One line, at most 200 characters.
        pub cautions: Option<String>,
        /// One line, at most 200 characters.
        pub next: Option<String>,
    }

    pub struct ArtifactPath {
        pub path: String,
    }
}

response_types! {
    /// A file as it was when it was handed off.
    pub struct Artifact {
        /// Its path in the workspace, such as `/task/artifacts/a.md`.
        pub path: String,
        /// Its size in bytes.
        pub size_bytes: u64,
        /// Inferred from the file name.
        pub mime_type: String,
        /// The SHA-256 hash of its content, in hex.
        pub sha256: String,
    }

    /// The part of a handoff beside its summary.
    #[derive(Default)]
    pub struct ResultPayload {
        /// The files, as they were handed off.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub artifacts: Vec<Artifact>,
        /// What was learned, in one line.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub findings: Option<String>,
        /// What to watch for, in one line.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub cautions: Option<String>,
        /// What should follow, in one line.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub next: Option<String>,
    }

    /// One completion of a task.
    pub struct Deliverable {
        /// When it was delivered.
        pub at: Timestamp,
        /// The turn that delivered it.
        pub assignment_id: AssignmentId,
        /// That turn's thread.
        pub by_thread_id: ThreadId,
        /// The agent's name at the time.
        pub by_agent_name: String,
        /// The handoff's summary, as Markdown.
        pub result_summary: String,
        /// The summary, rendered.
        pub result_summary_html: SafeHtml,
        /// The files, as they were handed off.
        pub artifacts: Vec<Artifact>,
        /// What was learned, in one line.
        pub findings: Option<String>,
        /// What to watch for, in one line.
        pub cautions: Option<String>,
        /// What should follow, in one line.
        pub next: Option<String>,
        /// For each file that the agent tried to read and could not: its path, or an attachment's name, and the reason.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub unread_files: Vec<String>,
    }
}

/// A handoff with validated text and parsed paths. The caller must check that the paths exist.
pub struct ValidatedHandoff {
    pub summary: String,
    pub paths: Vec<WorkspacePath>,
    pub payload: ResultPayload,
}

impl Handoff {
    /// Normalizes the handoff and records its errors in `validator`. Duplicate artifact paths are removed.
    pub fn validate(&self, needs_artifact: bool, validator: &mut Validator) -> ValidatedHandoff {
        let summary =
            validator.validate_text("result_summary", text::trim(self.result_summary.as_deref().unwrap_or_default()));
        let length = summary.chars().count();
        if length < limits::MIN_SUMMARY_CHARS {
            let min = limits::MIN_SUMMARY_CHARS;
            validator.add_error(
                "result_summary",
                format!("is required and needs at least {min} characters: it has {length}"),
            );
        }

        let artifacts = self.artifacts.as_deref().unwrap_or_default();
        validator.require(
            !needs_artifact || !artifacts.is_empty(),
            "artifacts",
            "needs at least one file to complete a task",
        );
        let mut paths = Vec::new();
        if validator.validate_max("artifacts", artifacts.len(), limits::MAX_ARTIFACTS, "artifacts") {
            for artifact in artifacts {
                match WorkspacePath::parse(&artifact.path) {
                    Ok(path) if paths.contains(&path) => {}
                    Ok(path) => paths.push(path),
                    Err(error) => validator.add_error("artifacts", error.message.trim_end_matches('.')),
                }
            }
        }

        let payload = ResultPayload {
            artifacts: Vec::new(),
            findings: validator.validate_note("findings", self.findings.as_deref()),
            cautions: validator.validate_note("cautions", self.cautions.as_deref()),
            next: validator.validate_note("next", self.next.as_deref()),
        };
        ValidatedHandoff { summary, paths, payload }
    }
}
