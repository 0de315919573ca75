-- Fills the current schema from the staged tables of version 2 (old_NAME).

-- Source paths and filter conditions could contain a URL's credentials.
INSERT INTO study
SELECT
    json_set(design, '$.where', json(
        (SELECT json_group_array(redact_url(value)) FROM json_each(design, '$.where'))
    )),
    funnel, invitation, researcher
FROM old_study;

INSERT INTO items
SELECT id, stimulus_set, json_replace(
    item, '$.candidate.source.path', redact_url(json_extract(item, '$.candidate.source.path'))
)
FROM old_items ORDER BY rowid;

INSERT INTO raters SELECT *, 0 FROM old_raters;
UPDATE raters SET stage = 'imported' WHERE stage = 'elsewhere';
INSERT INTO exercise_results SELECT * FROM old_exercises;
INSERT INTO slots SELECT id, condition, item, lot, holder, held_since FROM old_seats;
INSERT INTO impressions SELECT * FROM old_showings;
INSERT INTO judgments SELECT * FROM old_judgments ORDER BY rowid;
INSERT INTO replaced_judgments SELECT * FROM old_replaced ORDER BY rowid;

-- A second answer follows all first answers to its item. If fewer precede it, it was a response to
-- a rater who has since been withdrawn. A trigger moves it to replaced_judgments.
DELETE FROM judgments
WHERE round = 2 AND (SELECT json_extract(design, '$.raters') FROM study) > (
    SELECT count(*) FROM judgments AS earlier
    WHERE (earlier.item, earlier.condition) = (judgments.item, judgments.condition)
        AND earlier.round = 1 AND earlier.rowid < judgments.rowid
);
