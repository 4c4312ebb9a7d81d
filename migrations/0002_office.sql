-- Operators, their sessions and one-time links, and organisers' requests. Secrets are stored as hashes.

CREATE TABLE operators (
    id BIGINT PRIMARY KEY,
    name TEXT NOT NULL,
    -- The name in lower case.
    login TEXT NOT NULL UNIQUE,
    role TEXT NOT NULL,
    -- An Argon2 hash; empty until an invitation is taken up.
    password TEXT NOT NULL DEFAULT '',
    created BIGINT NOT NULL,
    signed_in BIGINT NOT NULL DEFAULT 0,
    signed_in_from TEXT NOT NULL DEFAULT ''
);

CREATE TABLE sessions (
    sha256 TEXT PRIMARY KEY,
    operator BIGINT NOT NULL,
    expires BIGINT NOT NULL
);

CREATE TABLE links (
    sha256 TEXT PRIMARY KEY,
    purpose TEXT NOT NULL,
    -- 0 for set-up.
    operator BIGINT NOT NULL,
    maker TEXT NOT NULL,
    expires BIGINT NOT NULL
);

-- Password attempts, by account, by address, and by the two together.
CREATE TABLE attempts (
    name TEXT PRIMARY KEY,
    tries BIGINT NOT NULL,
    expires BIGINT NOT NULL
);
CREATE INDEX attempts_by_end ON attempts (expires);

-- An organiser's link, with the one request made through it and the answer, as JSON.
CREATE TABLE invitations (
    id BIGINT PRIMARY KEY,
    sha256 TEXT NOT NULL UNIQUE,
    state TEXT NOT NULL,
    expires BIGINT NOT NULL,
    body TEXT NOT NULL
);
