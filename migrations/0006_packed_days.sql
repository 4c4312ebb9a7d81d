-- A copy of a past day's rows of `usage`, for one run of slots, that is quick to sum by client.
-- It is read only while `stamp` still describes that day, so it can be deleted at any time.
CREATE TABLE packed_days (
    part BIGINT NOT NULL,
    start BIGINT NOT NULL,
    stamp TEXT NOT NULL,
    body BYTEA NOT NULL,
    PRIMARY KEY (part, start)
);
