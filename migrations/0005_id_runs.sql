-- Event ids are appended to `id_log`, and later sealed into runs. An id is stored as 32 bytes:
-- half of its SHA-256, its event's fingerprint and the time at which it was taken.
CREATE TABLE id_log (
    -- The batch that took these ids in.
    seq {{row_key}},
    at BIGINT NOT NULL,
    body BYTEA NOT NULL
);

CREATE TABLE id_runs (
    run {{row_key}},
    -- Its ids' hashes all begin with `prefix`, which has so many bits.
    bits BIGINT NOT NULL,
    prefix BIGINT NOT NULL,
    last_seq BIGINT NOT NULL,
    oldest BIGINT NOT NULL,
    newest BIGINT NOT NULL,
    -- Says which ids the run may hold.
    filter BYTEA NOT NULL
);

-- A run's ids, split by the next bits of their hashes.
CREATE TABLE id_pages (
    page {{row_key}},
    body BYTEA NOT NULL
);

-- This keeps the ids that are never forgotten, and those that 0.1.0 took up to `listed_ids_until`.
-- The new name stops a node of that version from taking events, which it could no longer deduplicate.
ALTER TABLE event_ids RENAME TO listed_ids;
INSERT INTO meta (name, value)
    SELECT 'listed_ids_until', COALESCE(MAX(at), 0) FROM listed_ids WHERE at < 253370764800000;
-- Moves whenever a run is made or deleted.
INSERT INTO meta (name, value) VALUES ('id_runs', 0);
