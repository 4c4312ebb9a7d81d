-- The one Ed25519 key that signs uplift tokens.
CREATE TABLE uplift_key (
    id BIGINT PRIMARY KEY,
    seed BYTEA NOT NULL
);

-- What is known of each uplift token. The token itself is never kept.
CREATE TABLE uplift_tokens (
    id TEXT PRIMARY KEY,
    client TEXT NOT NULL,
    login TEXT NOT NULL,
    issued BIGINT NOT NULL,
    expires BIGINT NOT NULL
);
CREATE INDEX uplift_tokens_by_client ON uplift_tokens (client, issued);
CREATE INDEX uplift_tokens_by_time ON uplift_tokens (issued, id);

-- Sign-ins that wait for the command line to collect their token: at most one for each GitHub user.
CREATE TABLE uplift_codes (
    client TEXT PRIMARY KEY,
    login TEXT NOT NULL,
    code_sha256 TEXT NOT NULL UNIQUE,
    challenge TEXT NOT NULL,
    expires BIGINT NOT NULL
);

-- Each start of Weir gives a random name to the revisions that follow it. A feed cursor carries that name,
-- which tells it from the same revision in another database, or in this one after a restore.
CREATE TABLE feed_epochs (
    after_revision BIGINT PRIMARY KEY,
    name BIGINT NOT NULL
);

-- Removals up to `feed_horizon` are forgotten. `feed_checkpoint` is the next horizon, once it is old enough.
INSERT INTO meta (name, value) VALUES
    ('feed_horizon', 0), ('feed_checkpoint', 0), ('feed_checkpoint_at', 0), ('feed_overrides', 0);
