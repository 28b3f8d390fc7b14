-- One schema for SQLite and PostgreSQL. Ids, times (milliseconds since 1970) and flags (0 or 1) are BIGINT; JSON is TEXT.

CREATE TABLE settings (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

CREATE TABLE actors (
    id BIGINT PRIMARY KEY,
    subject_type TEXT NOT NULL,
    external_key TEXT NOT NULL,
    display_name TEXT,
    email TEXT UNIQUE,
    password_hash TEXT,
    is_admin BIGINT NOT NULL,
    metadata TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    UNIQUE (subject_type, external_key)
);

CREATE TABLE agents (
    id BIGINT PRIMARY KEY,
    name TEXT NOT NULL,
    description TEXT,
    system_prompt TEXT,
    model TEXT,
    token_budget BIGINT NOT NULL,
    configuration TEXT NOT NULL,
    approval_rules TEXT NOT NULL,
    max_iterations BIGINT NOT NULL,
    lease_seconds BIGINT,
    last_seen_at BIGINT,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL
);

CREATE TABLE providers (
    name TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    base_url TEXT NOT NULL,
    api_key TEXT
);

CREATE TABLE mcp_servers (
    id BIGINT PRIMARY KEY,
    agent_id BIGINT NOT NULL REFERENCES agents (id) ON DELETE CASCADE,
    name TEXT NOT NULL,
    url TEXT NOT NULL,
    token TEXT,
    UNIQUE (agent_id, name)
);

CREATE TABLE knowledge_bases (
    id BIGINT PRIMARY KEY,
    name TEXT NOT NULL,
    description TEXT,
    configuration TEXT NOT NULL,
    documents BIGINT NOT NULL,
    passages BIGINT NOT NULL,
    bytes BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL
);

CREATE TABLE agent_knowledge (
    agent_id BIGINT NOT NULL REFERENCES agents (id) ON DELETE CASCADE,
    base_id BIGINT NOT NULL REFERENCES knowledge_bases (id) ON DELETE CASCADE,
    PRIMARY KEY (agent_id, base_id)
);

CREATE TABLE documents (
    id BIGINT PRIMARY KEY,
    base_id BIGINT NOT NULL REFERENCES knowledge_bases (id) ON DELETE CASCADE,
    title TEXT NOT NULL,
    description TEXT,
    file_name TEXT NOT NULL,
    bytes BIGINT NOT NULL,
    passages BIGINT NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE INDEX documents_by_base ON documents (base_id, id);

-- In order, a document's passages make up its whole text.
CREATE TABLE passages (
    document_id BIGINT NOT NULL REFERENCES documents (id) ON DELETE CASCADE,
    position BIGINT NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (document_id, position)
);

-- weights is a list of [position, weight], one for each passage that has the term.
CREATE TABLE terms (
    document_id BIGINT NOT NULL REFERENCES documents (id) ON DELETE CASCADE,
    base_id BIGINT NOT NULL,
    term TEXT NOT NULL,
    weights TEXT NOT NULL
);
CREATE INDEX terms_by_base ON terms (base_id, term);
CREATE INDEX terms_by_document ON terms (document_id);

CREATE TABLE credentials (
    id BIGINT PRIMARY KEY,
    hash TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    actor_id BIGINT REFERENCES actors (id) ON DELETE CASCADE,
    agent_id BIGINT REFERENCES agents (id) ON DELETE CASCADE,
    expires_at BIGINT,
    created_at BIGINT NOT NULL,
    scope TEXT,
    file_pass TEXT
);
CREATE INDEX credentials_by_file_pass ON credentials (file_pass);
CREATE INDEX credentials_by_actor ON credentials (actor_id);
CREATE INDEX credentials_by_expiry ON credentials (expires_at);
CREATE INDEX credentials_by_agent ON credentials (agent_id);

CREATE TABLE projects (
    id BIGINT PRIMARY KEY,
    actor_id BIGINT NOT NULL REFERENCES actors (id),
    name TEXT NOT NULL,
    description TEXT,
    coordinator_thread_id BIGINT NOT NULL,
    metadata TEXT NOT NULL,
    remind_after_minutes BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    archived_at BIGINT
);

CREATE TABLE task_numbers (
    project_id BIGINT PRIMARY KEY REFERENCES projects (id) ON DELETE CASCADE,
    last_number BIGINT NOT NULL
);

CREATE TABLE members (
    project_id BIGINT NOT NULL REFERENCES projects (id) ON DELETE CASCADE,
    actor_id BIGINT NOT NULL REFERENCES actors (id) ON DELETE CASCADE,
    role TEXT NOT NULL,
    notify TEXT NOT NULL,
    PRIMARY KEY (project_id, actor_id)
);
CREATE INDEX members_by_actor ON members (actor_id);

CREATE TABLE invites (
    id BIGINT PRIMARY KEY,
    hash TEXT NOT NULL UNIQUE,
    project_id BIGINT NOT NULL REFERENCES projects (id) ON DELETE CASCADE,
    role TEXT NOT NULL,
    created_by TEXT NOT NULL,
    created_by_actor_id BIGINT,
    expires_at BIGINT NOT NULL
);
CREATE INDEX invites_by_project ON invites (project_id, id);

CREATE TABLE project_agents (
    project_id BIGINT NOT NULL REFERENCES projects (id) ON DELETE CASCADE,
    agent_id BIGINT NOT NULL REFERENCES agents (id) ON DELETE CASCADE,
    PRIMARY KEY (project_id, agent_id)
);

CREATE TABLE threads (
    id BIGINT PRIMARY KEY,
    project_id BIGINT NOT NULL REFERENCES projects (id) ON DELETE CASCADE,
    agent_id BIGINT REFERENCES agents (id) ON DELETE SET NULL,
    title TEXT NOT NULL,
    purpose TEXT NOT NULL,
    responsibility TEXT,
    capability_tags TEXT NOT NULL,
    accepts_assignments BIGINT NOT NULL,
    system_instructions TEXT,
    metadata TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    archived_at BIGINT
);
CREATE INDEX threads_by_project ON threads (project_id, id);

CREATE TABLE grants (
    id BIGINT PRIMARY KEY,
    project_id BIGINT NOT NULL REFERENCES projects (id) ON DELETE CASCADE,
    thread_id BIGINT NOT NULL REFERENCES threads (id) ON DELETE CASCADE,
    tool_name TEXT NOT NULL,
    granted_by TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    UNIQUE (thread_id, tool_name)
);
CREATE INDEX grants_by_project ON grants (project_id, id);

-- A chat keeps its turns on a row with its thread's id and a negative number, which no list shows.
-- Long texts come last, so that SQLite reads the short columns without following overflow pages.
CREATE TABLE tasks (
    id BIGINT PRIMARY KEY,
    project_id BIGINT NOT NULL REFERENCES projects (id) ON DELETE CASCADE,
    number BIGINT NOT NULL,
    family_id BIGINT NOT NULL,
    version BIGINT NOT NULL,
    status TEXT NOT NULL,
    board_column TEXT NOT NULL,
    waiting_since BIGINT,
    priority BIGINT NOT NULL,
    has_started BIGINT NOT NULL,
    requests_overlapped BIGINT NOT NULL,
    journal_bytes BIGINT NOT NULL,
    tokens_used BIGINT NOT NULL,
    tokens_before_restart BIGINT NOT NULL,
    assigned_thread_id BIGINT,
    created_by TEXT NOT NULL,
    created_by_actor_id BIGINT,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    completed_at BIGINT,
    archived_at BIGINT,
    title TEXT NOT NULL,
    progress TEXT,
    status_reason TEXT,
    approval TEXT,
    question TEXT,
    description TEXT NOT NULL,
    description_html TEXT NOT NULL,
    attachments TEXT NOT NULL,
    deliverables TEXT NOT NULL,
    schedule TEXT,
    next_run_at BIGINT,
    schedule_id BIGINT,
    scheduled_for BIGINT,
    UNIQUE (project_id, number)
);
CREATE INDEX tasks_due ON tasks (next_run_at) WHERE next_run_at IS NOT NULL;
CREATE INDEX tasks_on_board ON tasks (project_id, number) WHERE archived_at IS NULL;
CREATE INDEX tasks_by_column ON tasks (project_id, board_column, number) WHERE archived_at IS NULL;
CREATE INDEX tasks_by_update ON tasks (project_id, updated_at) WHERE archived_at IS NULL;
CREATE INDEX tasks_waiting ON tasks (project_id, waiting_since, board_column) WHERE waiting_since IS NOT NULL;

-- A task's key, title and description, folded to one case and one spelling.
CREATE TABLE task_search (
    task_id BIGINT PRIMARY KEY REFERENCES tasks (id) ON DELETE CASCADE,
    text TEXT NOT NULL
);

CREATE TABLE events (
    id BIGINT PRIMARY KEY,
    task_id BIGINT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    created_at BIGINT NOT NULL,
    kind TEXT NOT NULL,
    by_name TEXT NOT NULL,
    by_actor_id BIGINT,
    summary TEXT NOT NULL,
    details TEXT NOT NULL
);
CREATE INDEX events_by_task ON events (task_id, id);

-- wait_id is the request, or else the task, whose moving on makes the notification read.
CREATE TABLE notifications (
    id BIGINT PRIMARY KEY,
    actor_id BIGINT NOT NULL REFERENCES actors (id) ON DELETE CASCADE,
    project_id BIGINT REFERENCES projects (id) ON DELETE CASCADE,
    task_id BIGINT REFERENCES tasks (id) ON DELETE CASCADE,
    wait_id BIGINT,
    is_read BIGINT NOT NULL,
    severity TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    title TEXT NOT NULL,
    body TEXT NOT NULL,
    ctas TEXT NOT NULL
);
CREATE INDEX notifications_by_actor ON notifications (actor_id, id);
CREATE INDEX notifications_unread ON notifications (actor_id) WHERE is_read = 0;
CREATE INDEX notifications_by_task ON notifications (task_id, wait_id);

-- A family is a task and all that agents created from it.
CREATE TABLE task_families (
    id BIGINT PRIMARY KEY,
    unattended_turns BIGINT NOT NULL
);

CREATE TABLE assignments (
    id BIGINT PRIMARY KEY,
    task_id BIGINT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    project_id BIGINT NOT NULL,
    thread_id BIGINT NOT NULL,
    agent_id BIGINT,
    role TEXT NOT NULL,
    status TEXT NOT NULL,
    stage BIGINT NOT NULL,
    priority BIGINT NOT NULL,
    reason TEXT NOT NULL,
    run_id BIGINT,
    lost_leases BIGINT NOT NULL,
    claimed_at BIGINT,
    started_at BIGINT,
    completed_at BIGINT,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    thread_title TEXT NOT NULL,
    agent_name TEXT,
    outcome TEXT,
    instructions TEXT,
    resume TEXT,
    summary TEXT,
    payload TEXT NOT NULL
);
CREATE INDEX assignments_by_task ON assignments (task_id, id);
CREATE INDEX assignments_by_thread ON assignments (thread_id, id);
CREATE INDEX assignments_open ON assignments (task_id, id) WHERE completed_at IS NULL;
CREATE INDEX assignments_queue ON assignments (agent_id, priority DESC, task_id, id) WHERE status = 'available';

CREATE TABLE runs (
    id BIGINT PRIMARY KEY,
    task_id BIGINT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    assignment_id BIGINT NOT NULL,
    agent_id BIGINT NOT NULL,
    lease_millis BIGINT NOT NULL,
    lease_expires_at BIGINT NOT NULL,
    calls BIGINT NOT NULL,
    ended TEXT
);
CREATE INDEX runs_by_task ON runs (task_id);
CREATE INDEX runs_live ON runs (lease_expires_at) WHERE ended IS NULL;

-- Each lets its holder transfer one run's files, for as long as that run and the key that asked for it last.
CREATE TABLE file_links (
    hash TEXT PRIMARY KEY,
    run_id BIGINT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    key_hash TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX file_links_by_run ON file_links (run_id);

-- Questions and approvals.
CREATE TABLE requests (
    id BIGINT PRIMARY KEY,
    task_id BIGINT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    assignment_id BIGINT NOT NULL,
    is_question BIGINT NOT NULL,
    announced_at BIGINT NOT NULL,
    closed_at BIGINT,
    decided_by TEXT,
    body TEXT NOT NULL
);
CREATE INDEX requests_by_task ON requests (task_id, id);
CREATE INDEX requests_open ON requests (announced_at) WHERE closed_at IS NULL;

-- A deleted comment keeps an emptied row, so that open pages learn of it.
CREATE TABLE comments (
    id BIGINT PRIMARY KEY,
    task_id BIGINT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    version BIGINT NOT NULL,
    actor_id BIGINT,
    author_kind TEXT NOT NULL,
    author_name TEXT NOT NULL,
    interrupts BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    resolved_at BIGINT,
    resolved_by_thread_id BIGINT,
    edited_at BIGINT,
    deleted_at BIGINT,
    attachments TEXT NOT NULL,
    body TEXT NOT NULL,
    body_html TEXT NOT NULL
);
CREATE INDEX comments_by_task ON comments (task_id, id);
CREATE INDEX comments_by_version ON comments (task_id, version);

CREATE TABLE messages (
    id BIGINT PRIMARY KEY,
    task_id BIGINT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    thread_id BIGINT NOT NULL REFERENCES threads (id) ON DELETE CASCADE,
    assignment_id BIGINT,
    kind TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    author TEXT NOT NULL,
    text TEXT NOT NULL,
    html TEXT,
    data TEXT NOT NULL
);
CREATE INDEX messages_by_turn ON messages (task_id, thread_id, id);
CREATE INDEX messages_by_task ON messages (task_id, id);
CREATE INDEX messages_by_thread ON messages (thread_id, id);

-- The tool calls in a model's message. Each gets its result once.
CREATE TABLE calls (
    id BIGINT PRIMARY KEY,
    message_id BIGINT NOT NULL REFERENCES messages (id) ON DELETE CASCADE,
    assignment_id BIGINT NOT NULL,
    state TEXT NOT NULL,
    name TEXT NOT NULL,
    arguments TEXT NOT NULL,
    result TEXT
);
CREATE INDEX calls_by_message ON calls (message_id, id);
CREATE INDEX calls_open ON calls (assignment_id, id) WHERE result IS NULL;

-- assignment_id is null for an agent's own note.
CREATE TABLE journal (
    id BIGINT PRIMARY KEY,
    task_id BIGINT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    assignment_id BIGINT UNIQUE,
    text TEXT NOT NULL
);
CREATE INDEX journal_by_task ON journal (task_id, id);

-- Clean-up takes a blob that no file names, once its reservation is old.
CREATE TABLE blobs (
    sha256 TEXT PRIMARY KEY,
    reserved_at BIGINT NOT NULL
);

-- A folder is a row without a hash.
CREATE TABLE files (
    task_id BIGINT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    path TEXT NOT NULL,
    parent TEXT NOT NULL,
    sha256 TEXT REFERENCES blobs (sha256),
    size BIGINT NOT NULL,
    modified_at BIGINT NOT NULL,
    PRIMARY KEY (task_id, path)
);
CREATE INDEX files_by_folder ON files (task_id, parent, path);
CREATE INDEX files_by_blob ON files (sha256);

-- Versions that were attached or handed off, and stay downloadable.
CREATE TABLE pinned_files (
    task_id BIGINT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    path TEXT NOT NULL,
    sha256 TEXT NOT NULL REFERENCES blobs (sha256),
    size BIGINT NOT NULL,
    is_handed_off BIGINT NOT NULL,
    PRIMARY KEY (task_id, path, sha256)
);
CREATE INDEX pinned_files_by_blob ON pinned_files (sha256);

-- A receipt outlasts its task, without the reply, so that a late repeat makes nothing anew.
CREATE TABLE receipts (
    owner TEXT NOT NULL,
    key TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    task_id BIGINT,
    reply TEXT,
    PRIMARY KEY (owner, key)
);
CREATE INDEX receipts_by_age ON receipts (created_at);
CREATE INDEX receipts_by_task ON receipts (task_id);

-- One row for each slot of a recurring schedule: its task, or why it has none.
CREATE TABLE occurrences (
    schedule_id BIGINT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    scheduled_for BIGINT NOT NULL,
    task_id BIGINT REFERENCES tasks (id) ON DELETE CASCADE,
    skipped TEXT,
    PRIMARY KEY (schedule_id, scheduled_for)
);
CREATE INDEX occurrences_by_task ON occurrences (task_id);

CREATE TABLE webhooks (
    id BIGINT PRIMARY KEY,
    project_id BIGINT REFERENCES projects (id) ON DELETE CASCADE,
    url TEXT NOT NULL,
    format TEXT NOT NULL,
    events TEXT NOT NULL,
    secret TEXT NOT NULL,
    created_at BIGINT NOT NULL
);

CREATE TABLE deliveries (
    id BIGINT PRIMARY KEY,
    webhook_id BIGINT NOT NULL REFERENCES webhooks (id) ON DELETE CASCADE,
    task_id BIGINT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    event TEXT NOT NULL,
    attempts BIGINT NOT NULL,
    due_at BIGINT,
    delivered_at BIGINT,
    created_at BIGINT NOT NULL,
    subject TEXT NOT NULL,
    result TEXT,
    body TEXT NOT NULL
);
CREATE INDEX deliveries_by_webhook ON deliveries (webhook_id, id);
CREATE INDEX deliveries_by_task ON deliveries (task_id);
CREATE INDEX deliveries_due ON deliveries (webhook_id, due_at) WHERE due_at IS NOT NULL;
