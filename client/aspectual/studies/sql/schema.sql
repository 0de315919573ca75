CREATE TABLE study (
    design TEXT NOT NULL,  -- JSON
    filter_counts TEXT NOT NULL,  -- JSON: the count at each step from corpus to sample
    invitation_secret TEXT NOT NULL,
    researcher_secret TEXT NOT NULL
);

CREATE TABLE items (
    id TEXT PRIMARY KEY,
    stimulus_set TEXT NOT NULL,  -- shared by the versions of one sentence
    item TEXT NOT NULL  -- JSON
);

CREATE TABLE raters (
    id INTEGER PRIMARY KEY,
    platform TEXT NOT NULL,
    name TEXT,
    key TEXT NOT NULL UNIQUE,
    stage TEXT NOT NULL,
    condition TEXT,
    prolific_study TEXT,
    prolific_session TEXT,
    batch INTEGER,
    joined_at REAL,
    active_at REAL,
    is_replaced INTEGER NOT NULL DEFAULT 0,  -- another rater took over the abandoned batch
    UNIQUE (platform, name)
);

-- Results on test and training items.
CREATE TABLE exercise_results (
    rater INTEGER NOT NULL REFERENCES raters,
    stage TEXT NOT NULL,
    exercise TEXT NOT NULL,
    is_correct INTEGER NOT NULL,
    attempt_count INTEGER NOT NULL,
    PRIMARY KEY (rater, stage, exercise)
);

-- One row for each first answer that is still required.
CREATE TABLE slots (
    id INTEGER PRIMARY KEY,
    condition TEXT NOT NULL,
    item TEXT NOT NULL REFERENCES items,
    batch INTEGER,
    holder INTEGER UNIQUE REFERENCES raters,
    leased_at REAL
);
CREATE INDEX slots_by_condition ON slots (condition, id);
CREATE INDEX slots_by_batch ON slots (condition, batch, id);
CREATE INDEX slots_by_item ON slots (item, condition);

-- The items shown to each rater. The primary key allows one version of a sentence.
CREATE TABLE impressions (
    rater INTEGER NOT NULL REFERENCES raters,
    round INTEGER NOT NULL,
    stimulus_set TEXT NOT NULL,
    item TEXT NOT NULL REFERENCES items,
    shown_at REAL,
    PRIMARY KEY (rater, round, stimulus_set)
);
CREATE INDEX impressions_by_item ON impressions (item, round, rater);

-- The current answers. Rounds: 1 first, 2 deliberation, 3 repeat.
CREATE TABLE judgments (
    rater INTEGER NOT NULL REFERENCES raters,
    round INTEGER NOT NULL CHECK (round IN (1, 2, 3)),
    item TEXT NOT NULL REFERENCES items,
    condition TEXT NOT NULL,
    answer TEXT NOT NULL,  -- JSON
    label TEXT NOT NULL,
    interpretation TEXT NOT NULL,
    seconds REAL,
    PRIMARY KEY (rater, round, item)
);
CREATE INDEX judgments_by_item ON judgments (item, condition, round);
CREATE INDEX judgments_by_rater ON judgments (rater);

-- Answers that no longer count, with the same columns.
CREATE TABLE replaced_judgments AS SELECT * FROM judgments;

CREATE TRIGGER archive_amended_judgment BEFORE UPDATE ON judgments
BEGIN INSERT INTO replaced_judgments SELECT * FROM judgments WHERE rowid = OLD.rowid; END;

CREATE TRIGGER archive_invalidated_judgment BEFORE DELETE ON judgments WHEN OLD.round = 2
BEGIN INSERT INTO replaced_judgments SELECT * FROM judgments WHERE rowid = OLD.rowid; END;

CREATE TRIGGER protect_judgment BEFORE DELETE ON judgments
WHEN OLD.round != 2
    AND (SELECT stage FROM raters WHERE id = OLD.rater) NOT IN ('withdrawn', 'imported')
BEGIN SELECT RAISE(ABORT, 'only a withdrawal or a rejected import deletes judgments'); END;
