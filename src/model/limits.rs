//! Size and count limits. A request that exceeds one is rejected.

pub const MAX_TITLE_CHARS: usize = 300;
pub const MAX_NAME_CHARS: usize = 200;
/// The size of a description, comment, summary or any other long text.
pub const MAX_TEXT_BYTES: usize = 64 * 1024;
/// The size of a JSON request body.
pub const MAX_JSON_BYTES: usize = 4 * 1024 * 1024;
/// The size of a `metadata` or `configuration` object, as JSON.
pub const MAX_METADATA_BYTES: usize = 64 * 1024;
/// The size of the questions that are asked together, with all their choices, as JSON.
pub const MAX_QUESTIONS_BYTES: usize = 256 * 1024;
pub const MAX_URL_BYTES: usize = 8 * 1024;
pub const DEFAULT_MAX_FILE_BYTES: u64 = 1024 * 1024 * 1024;
pub const MAX_FILES_PER_REQUEST: usize = 50;
pub const MAX_PATH_BYTES: usize = 1024;
pub const MAX_QUESTIONS: usize = 50;
pub const MAX_CHOICES: usize = 200;
pub const MAX_FREEFORM_CHARS: usize = 4000;
pub const MAX_TOOLS_PER_APPROVAL: usize = 50;
pub const MAX_ARTIFACTS: usize = 200;
pub const MIN_SUMMARY_CHARS: usize = 30;
/// The length of a progress line, and of a handoff's `findings`, `cautions` and `next`.
pub const MAX_NOTE_CHARS: usize = 200;
pub const MAX_STAGES: usize = 50;
pub const MAX_TAGS: usize = 50;
pub const MAX_APPROVAL_RULES: usize = 200;
pub const MAX_PAGE_ROWS: u32 = 1000;
pub const MAX_CLAIM_WAIT_SECONDS: u32 = 25;
pub const MAX_LEASE_SECONDS: u32 = 24 * 60 * 60;
/// An assignment fails when this many of its leases expire in a row.
pub const MAX_LOST_LEASES: u32 = 5;
/// A task is blocked after this many coordinator turns with no input from a person.
pub const MAX_UNATTENDED_TURNS: i64 = 50;
pub const MIN_PASSWORD_CHARS: usize = 10;
pub const MAX_PASSWORD_BYTES: usize = 1024;
/// The size of a knowledge base document.
pub const MAX_DOCUMENT_BYTES: usize = 16 * 1024 * 1024;
/// The text of a document in a knowledge base.
pub const MAX_DOCUMENT_TEXT_BYTES: usize = 2 * 1024 * 1024;
/// The length of a knowledge base search query.
pub const MAX_QUERY_CHARS: usize = 1000;
pub const MAX_MCP_SERVERS: usize = 20;
