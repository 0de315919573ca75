-- Converts the staged tables of version 1 (old_NAME) to staged tables of version 2.

ALTER TABLE old_items ADD COLUMN stimulus_set TEXT;
UPDATE old_items SET stimulus_set = id;
ALTER TABLE old_raters ADD COLUMN lot INTEGER;
ALTER TABLE old_raters ADD COLUMN joined_at REAL;
ALTER TABLE old_raters ADD COLUMN active_at REAL;
ALTER TABLE old_exercises ADD COLUMN tries INTEGER DEFAULT 1;
ALTER TABLE old_seats ADD COLUMN lot INTEGER;
CREATE TABLE old_replaced AS SELECT * FROM old_judgments WHERE false;

CREATE TABLE old_showings (rater, round, stimulus_set, item, shown_at);
INSERT INTO old_showings SELECT rater, 1, item, item, NULL FROM old_judgments WHERE round = 1;
INSERT INTO old_showings
SELECT holder, 1, item, item, held_since FROM old_seats WHERE holder IS NOT NULL;

-- Version 1 did not record whose answers a deliberating rater had read, so all count as read.
INSERT INTO old_showings
SELECT rater, 2, item, item, NULL FROM old_judgments JOIN old_raters ON old_raters.id = rater
WHERE round = 1 AND stage = 'deliberating';
