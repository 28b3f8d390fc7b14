-- A grant covers a tool only for the party that runs it: 'server', 'agent' or 'mcp_server'.
CREATE TABLE tool_grants (
    id BIGINT PRIMARY KEY,
    project_id BIGINT NOT NULL REFERENCES projects (id) ON DELETE CASCADE,
    thread_id BIGINT NOT NULL REFERENCES threads (id) ON DELETE CASCADE,
    tool_name TEXT NOT NULL,
    executor TEXT NOT NULL,
    mcp_server_id BIGINT REFERENCES mcp_servers (id) ON DELETE CASCADE,
    granted_by TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    -- 'command', 'exact' or 'tool'. For the first two, a hash of what the grant covers and its description follow.
    match_kind TEXT NOT NULL DEFAULT 'tool',
    scope_key TEXT NOT NULL DEFAULT '',
    scope TEXT,
    -- Set if the grant lasts for one task.
    task_id BIGINT REFERENCES tasks (id) ON DELETE CASCADE,
    last_used_at BIGINT
);
CREATE UNIQUE INDEX tool_grants_by_call ON tool_grants (thread_id, tool_name, executor, scope_key, COALESCE(task_id, 0));
CREATE INDEX tool_grants_by_task ON tool_grants (task_id);
CREATE INDEX tool_grants_by_project ON tool_grants (project_id, id);
CREATE INDEX tool_grants_by_mcp_server ON tool_grants (mcp_server_id);

-- Format 1 did not store the executor. It is the MCP server whose name prefixes the tool's; or else the server, if the
-- thread has a decided approval for the server's tool of that name; or else the agent.
INSERT INTO tool_grants (id, project_id, thread_id, tool_name, executor, mcp_server_id, granted_by, created_at)
SELECT id, project_id, thread_id, tool_name, 'agent', (
    SELECT MIN(mcp_servers.id) FROM mcp_servers JOIN threads ON threads.agent_id = mcp_servers.agent_id
    WHERE threads.id = grants.thread_id
    AND substr(grants.tool_name, 1, length(mcp_servers.name) + 2) = mcp_servers.name || '__'
), granted_by, created_at FROM grants;
UPDATE tool_grants SET executor = 'mcp_server' WHERE mcp_server_id IS NOT NULL;
UPDATE tool_grants SET executor = 'server' WHERE mcp_server_id IS NULL AND EXISTS (
    SELECT 1 FROM assignments JOIN requests ON requests.task_id = assignments.task_id AND assignment_id = assignments.id
    WHERE assignments.thread_id = tool_grants.thread_id AND decided_by IS NOT NULL
    AND body LIKE '%"tool_name":"' || tool_grants.tool_name || '"%"runs_here":true,"input_schema":null}}'
);
DROP TABLE grants;

-- Set when the target answers 410.
ALTER TABLE webhooks ADD COLUMN disabled_at BIGINT;

-- Blobs whose bytes are being deleted, outside any transaction. The same content cannot be stored meanwhile.
CREATE TABLE blob_deletions (
    sha256 TEXT PRIMARY KEY,
    started_at BIGINT NOT NULL
);

-- Why the agent's last run failed before doing any work, and whether people were told that its tasks are waiting.
ALTER TABLE agents ADD COLUMN failure TEXT;
ALTER TABLE agents ADD COLUMN is_absence_announced BIGINT NOT NULL DEFAULT 0;

-- The workspace's images at a handoff, which its Markdown may embed without listing them. Each is also in pinned_files.
CREATE TABLE handoff_images (
    assignment_id BIGINT NOT NULL REFERENCES assignments (id) ON DELETE CASCADE,
    path TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    PRIMARY KEY (assignment_id, path)
);
-- For a format 1 handoff, those are known only if they have not changed since.
INSERT INTO handoff_images (assignment_id, path, sha256)
SELECT assignments.id, path, sha256 FROM assignments JOIN files ON files.task_id = assignments.task_id
WHERE (lower(payload) LIKE '%.md"%' OR lower(payload) LIKE '%.markdown"%') AND sha256 IS NOT NULL AND modified_at <= completed_at
AND (lower(path) LIKE '%.png' OR lower(path) LIKE '%.jpg' OR lower(path) LIKE '%.jpeg' OR lower(path) LIKE '%.gif' OR lower(path) LIKE '%.webp'
    OR lower(path) LIKE '%.avif' OR lower(path) LIKE '%.bmp' OR lower(path) LIKE '%.ico' OR lower(path) LIKE '%.svg');
INSERT INTO pinned_files (task_id, path, sha256, size, is_handed_off)
SELECT DISTINCT files.task_id, files.path, files.sha256, size, 1 FROM handoff_images
JOIN assignments ON assignments.id = assignment_id JOIN files ON files.task_id = assignments.task_id
WHERE files.path = handoff_images.path
ON CONFLICT (task_id, path, sha256) DO NOTHING;

-- Task search also folds the Latin letters that Unicode does not decompose.
UPDATE task_search SET text = replace(replace(replace(replace(replace(replace(replace(replace(replace(text, 'Ł', 'L'), 'Ø', 'O'), 'Đ', 'D'), 'Ð', 'D'), 'Ħ', 'H'), 'Ŧ', 'T'), 'Æ', 'AE'), 'Œ', 'OE'), 'Þ', 'TH');

ALTER TABLE agents ADD COLUMN context_tokens BIGINT;
-- A model's reasoning, as JSON, which some providers require in later requests. It is never shown.
ALTER TABLE messages ADD COLUMN reasoning TEXT;

-- US dollars in millionths, for a million tokens.
CREATE TABLE model_prices (
    model TEXT PRIMARY KEY,
    input_micros BIGINT NOT NULL,
    cached_micros BIGINT NOT NULL,
    output_micros BIGINT NOT NULL
);

-- One model call, or one report by an agent. It outlasts its task, so that deleting a task does not lower a month's cost.
-- cost_micros is null while the call is unpriced.
CREATE TABLE usage_records (
    id BIGINT PRIMARY KEY,
    project_id BIGINT NOT NULL REFERENCES projects (id) ON DELETE CASCADE,
    task_id BIGINT REFERENCES tasks (id) ON DELETE SET NULL,
    schedule_id BIGINT,
    assignment_id BIGINT NOT NULL,
    agent_id BIGINT,
    model TEXT NOT NULL,
    input_tokens BIGINT NOT NULL,
    cached_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    cost_micros BIGINT,
    is_cost_reported BIGINT NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE INDEX usage_records_by_project ON usage_records (project_id, created_at, cost_micros);
CREATE INDEX usage_records_by_task ON usage_records (task_id, id);

-- warned_until and reached_until hold the end of the month in which the cost passed 80% and 100% of the budget.
CREATE TABLE budgets (
    project_id BIGINT PRIMARY KEY REFERENCES projects (id) ON DELETE CASCADE,
    monthly_micros BIGINT NOT NULL,
    warned_until BIGINT,
    reached_until BIGINT
);

-- An available assignment with a pause_reason cannot be claimed. retry_at is set if it waits for a provider's usage limit.
ALTER TABLE assignments ADD COLUMN pause_reason TEXT;
ALTER TABLE assignments ADD COLUMN retry_at BIGINT;
ALTER TABLE assignments ADD COLUMN usage_limited_since BIGINT;
CREATE INDEX assignments_paused ON assignments (task_id) WHERE pause_reason IS NOT NULL;
ALTER TABLE tasks ADD COLUMN pause_reason TEXT;

-- A task reads one deliverable of each of its input tasks. deliverable_id is that deliverable's assignment, and null until there is one.
CREATE TABLE task_inputs (
    task_id BIGINT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    input_task_id BIGINT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    deliverable_id BIGINT,
    PRIMARY KEY (task_id, input_task_id)
);
CREATE INDEX task_inputs_by_input ON task_inputs (input_task_id);

-- Files that an agent tried to read and could not. Its next deliverable lists them.
CREATE TABLE unread_files (
    task_id BIGINT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    path TEXT NOT NULL,
    reason TEXT NOT NULL,
    PRIMARY KEY (task_id, path)
);
