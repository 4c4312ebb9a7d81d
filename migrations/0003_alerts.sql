-- Raising alerts first bumps this, which numbers them and keeps nodes from raising at once.
INSERT INTO meta (name, value) VALUES ('alerts', 0);

-- `cause` names the subject, threshold and period, so that each is told once.
CREATE TABLE alerts (
    id {{row_key}},
    cause TEXT NOT NULL UNIQUE,
    at BIGINT NOT NULL,
    kind TEXT NOT NULL,
    urgent BIGINT NOT NULL,
    title TEXT NOT NULL,
    detail TEXT NOT NULL,
    client TEXT NOT NULL,
    path TEXT NOT NULL,
    seen BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX alerts_by_time ON alerts (at);
CREATE INDEX alerts_unseen ON alerts (id) WHERE seen = 0;

-- `body` is JSON, and holds the signing key. `gone` is set when the receiver answers 410.
CREATE TABLE webhooks (
    id TEXT PRIMARY KEY,
    body TEXT NOT NULL,
    gone BIGINT NOT NULL DEFAULT 0
);

-- The outbox. A node claims a delivery by moving `attempts` and `due` on.
CREATE TABLE deliveries (
    id TEXT PRIMARY KEY,
    webhook TEXT NOT NULL,
    alert BIGINT NOT NULL,
    title TEXT NOT NULL,
    body TEXT NOT NULL,
    created BIGINT NOT NULL,
    state TEXT NOT NULL DEFAULT 'pending',
    attempts BIGINT NOT NULL DEFAULT 0,
    due BIGINT NOT NULL,
    outcome TEXT NOT NULL DEFAULT ''
);
CREATE INDEX deliveries_due ON deliveries (state, webhook, due);
CREATE INDEX deliveries_by_time ON deliveries (created);
