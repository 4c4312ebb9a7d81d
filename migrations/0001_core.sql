-- One text serves SQLite and PostgreSQL. The words in double braces are filled in by the store.
-- Times are milliseconds since the Unix epoch, and money is nano-dollars.

-- Counters of the store itself. Every policy change first bumps `revision`, which orders them.
CREATE TABLE meta (
    name TEXT PRIMARY KEY,
    value BIGINT NOT NULL
);
INSERT INTO meta (name, value) VALUES
    ('revision', 0), ('fold_turn', 0), ('fold_slot', -1), ('anonymous_merged_until', 0);

-- The newest value of each tier, client, lift and so on, as JSON. A removed one has no body.
CREATE TABLE policy (
    revision {{row_key}},
    kind TEXT NOT NULL,
    id TEXT NOT NULL,
    body TEXT,
    UNIQUE (kind, id)
);

CREATE TABLE audit (
    id {{row_key}},
    at BIGINT NOT NULL,
    actor TEXT NOT NULL,
    action TEXT NOT NULL,
    kind TEXT NOT NULL,
    target TEXT NOT NULL,
    before_json TEXT NOT NULL,
    after_json TEXT NOT NULL,
    reason TEXT NOT NULL,
    review_json TEXT NOT NULL
);
CREATE INDEX audit_by_target ON audit (kind, target, id);

-- Each process writes its checks to a stream of its own. Stream 0 holds every node's events.
CREATE TABLE streams (
    id BIGINT PRIMARY KEY,
    -- The last batch of stream 0.
    head BIGINT NOT NULL DEFAULT 0,
    -- Batches up to `folded` are in `counters` and `usage`; those up to `folding` are on their way.
    folded BIGINT NOT NULL DEFAULT 0,
    folding BIGINT NOT NULL DEFAULT 0,
    seen BIGINT NOT NULL DEFAULT 0
);
INSERT INTO streams (id) VALUES (0);

-- One row is one group commit. `id` puts a hold before the event that settles it.
CREATE TABLE journal (
    id {{counted_key}},
    stream BIGINT NOT NULL,
    seq BIGINT NOT NULL,
    at BIGINT NOT NULL,
    body BYTEA NOT NULL,
    UNIQUE (stream, seq)
);

-- The counters of every client in one slot.
CREATE TABLE counters (
    slot {{row_key}},
    body BYTEA NOT NULL
);

-- History. Slot -1 holds the totals over all clients.
CREATE TABLE usage (
    series BIGINT NOT NULL,
    start BIGINT NOT NULL,
    slot BIGINT NOT NULL,
    client TEXT NOT NULL,
    key_id BIGINT NOT NULL,
    tool TEXT NOT NULL,
    model TEXT NOT NULL,
    label TEXT NOT NULL,
    calls BIGINT NOT NULL,
    refused BIGINT NOT NULL,
    tokens BIGINT NOT NULL,
    usd BIGINT NOT NULL,
    PRIMARY KEY (series, start, slot, client, key_id, tool, model, label)
) {{clustered}};

-- `id` is the source, a zero byte and the event's own id; `seq` is the batch that took it in.
CREATE TABLE event_ids (
    id BYTEA PRIMARY KEY,
    fingerprint BIGINT NOT NULL,
    at BIGINT NOT NULL,
    seq BIGINT NOT NULL
) {{clustered}};

-- When each token, source, tool and model was last heard of.
CREATE TABLE heard (
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    at BIGINT NOT NULL,
    PRIMARY KEY (kind, name)
) {{clustered}};
