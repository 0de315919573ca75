-- A dump of a half-answered study that commit 23991a7 wrote, with simulated raters.
PRAGMA journal_mode = WAL;
BEGIN TRANSACTION;
CREATE TABLE exercises (
    rater INTEGER NOT NULL REFERENCES raters,
    stage TEXT NOT NULL,
    exercise TEXT NOT NULL,
    is_right INTEGER NOT NULL,
    tries INTEGER NOT NULL,
    PRIMARY KEY (rater, stage, exercise)
);
INSERT INTO "exercises" VALUES(1,'test','61c7153539ea72115d09d55e',1,1);
INSERT INTO "exercises" VALUES(1,'test','902be4e77f2e85903b4d1973',1,1);
INSERT INTO "exercises" VALUES(1,'test','90685f09ca50f3a63845b4e3',1,1);
INSERT INTO "exercises" VALUES(1,'test','c8e6598240bcd5aac10c70a1',1,1);
INSERT INTO "exercises" VALUES(1,'test','6ee50ff6a870e2a3e05c5eaf',1,1);
INSERT INTO "exercises" VALUES(2,'test','61c7153539ea72115d09d55e',1,1);
INSERT INTO "exercises" VALUES(2,'test','902be4e77f2e85903b4d1973',1,1);
INSERT INTO "exercises" VALUES(2,'test','90685f09ca50f3a63845b4e3',1,1);
INSERT INTO "exercises" VALUES(2,'test','c8e6598240bcd5aac10c70a1',1,1);
INSERT INTO "exercises" VALUES(2,'test','6ee50ff6a870e2a3e05c5eaf',1,1);
INSERT INTO "exercises" VALUES(3,'test','61c7153539ea72115d09d55e',1,1);
INSERT INTO "exercises" VALUES(3,'test','902be4e77f2e85903b4d1973',1,1);
INSERT INTO "exercises" VALUES(3,'test','90685f09ca50f3a63845b4e3',1,1);
INSERT INTO "exercises" VALUES(3,'test','c8e6598240bcd5aac10c70a1',1,1);
INSERT INTO "exercises" VALUES(3,'test','6ee50ff6a870e2a3e05c5eaf',1,1);
INSERT INTO "exercises" VALUES(4,'test','61c7153539ea72115d09d55e',1,1);
INSERT INTO "exercises" VALUES(4,'test','902be4e77f2e85903b4d1973',1,1);
INSERT INTO "exercises" VALUES(4,'test','90685f09ca50f3a63845b4e3',1,1);
INSERT INTO "exercises" VALUES(4,'test','c8e6598240bcd5aac10c70a1',1,1);
INSERT INTO "exercises" VALUES(4,'test','6ee50ff6a870e2a3e05c5eaf',1,1);
INSERT INTO "exercises" VALUES(5,'test','61c7153539ea72115d09d55e',0,2);
CREATE TABLE items (
    id TEXT PRIMARY KEY,
    stimulus_set TEXT NOT NULL,  -- shared by the versions of one sentence
    item TEXT NOT NULL  -- JSON
);
INSERT INTO "items" VALUES('item2','item2','{"candidate":{"version":1,"id":"item2","task":"nli","sentence":"She started reading book 2.","premise":"She started book 2.","hypothesis":"She started reading book 2.","anchor":{"text":"started","lemma":"start","start":4,"end":11},"verb":null,"object":null,"flags":[],"source":{"path":"https://TOKEN@corpus.example.org/a.jsonl?X-Amz-Signature=SIGNATURE","line":3,"email":"author2@example.org"},"use":"coercion","coercion":0.95,"naturalness":0.9,"events":[{"verb":"writing","probability":0.5},{"verb":"reading","probability":0.4},{"verb":"editing","probability":0.06},{"verb":"eating","probability":0.01}]},"selection":"random","columns":{"use":"coercion","email":"author2@example.org"},"version_of":null}');
INSERT INTO "items" VALUES('item0','item0','{"candidate":{"version":1,"id":"item0","task":"nli","sentence":"She started reading book 0.","premise":"She started book 0.","hypothesis":"She started reading book 0.","anchor":{"text":"started","lemma":"start","start":4,"end":11},"verb":null,"object":null,"flags":[],"source":{"path":"https://TOKEN@corpus.example.org/a.jsonl?X-Amz-Signature=SIGNATURE","line":1,"email":"author0@example.org"},"use":"coercion","coercion":0.95,"naturalness":0.9,"events":[{"verb":"writing","probability":0.5},{"verb":"reading","probability":0.4},{"verb":"editing","probability":0.06},{"verb":"eating","probability":0.01}]},"selection":"ranked","columns":{"use":"coercion","email":"author0@example.org"},"version_of":null}');
INSERT INTO "items" VALUES('item3','item3','{"candidate":{"version":1,"id":"item3","task":"nli","sentence":"She started reading book 3.","premise":"She started book 3.","hypothesis":"She started reading book 3.","anchor":{"text":"started","lemma":"start","start":4,"end":11},"verb":null,"object":null,"flags":[],"source":{"path":"https://TOKEN@corpus.example.org/a.jsonl?X-Amz-Signature=SIGNATURE","line":4,"email":"author3@example.org"},"use":"coercion","coercion":0.95,"naturalness":0.9,"events":[{"verb":"writing","probability":0.5},{"verb":"reading","probability":0.4},{"verb":"editing","probability":0.06},{"verb":"eating","probability":0.01}]},"selection":"ranked","columns":{"use":"coercion","email":"author3@example.org"},"version_of":null}');
INSERT INTO "items" VALUES('item1','item1','{"candidate":{"version":1,"id":"item1","task":"nli","sentence":"She started reading book 1.","premise":"She started book 1.","hypothesis":"She started reading book 1.","anchor":{"text":"started","lemma":"start","start":4,"end":11},"verb":null,"object":null,"flags":[],"source":{"path":"https://TOKEN@corpus.example.org/a.jsonl?X-Amz-Signature=SIGNATURE","line":2,"email":"author1@example.org"},"use":"coercion","coercion":0.95,"naturalness":0.9,"events":[{"verb":"writing","probability":0.5},{"verb":"reading","probability":0.4},{"verb":"editing","probability":0.06},{"verb":"eating","probability":0.01}]},"selection":"ranked","columns":{"use":"coercion","email":"author1@example.org"},"version_of":null}');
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
INSERT INTO "judgments" VALUES(1,1,'item2','control','{"same_event":"yes","adds_info":"yes","ungrammatical":"no"}','neutral','',0.143);
INSERT INTO "judgments" VALUES(1,1,'item0','control','{"same_event":"yes","adds_info":"no","ungrammatical":"no"}','entail','',0.005);
INSERT INTO "judgments" VALUES(1,1,'item3','control','{"same_event":"yes","adds_info":"yes","ungrammatical":"no"}','neutral','',0.005);
INSERT INTO "judgments" VALUES(1,1,'item1','control','{"same_event":"yes","adds_info":"no","ungrammatical":"no"}','entail','',0.006);
INSERT INTO "judgments" VALUES(4,1,'item2','control','{"same_event":"yes","adds_info":"yes","ungrammatical":"no"}','neutral','',0.034);
INSERT INTO "judgments" VALUES(2,1,'item2','deliberation','{"same_event":"yes","adds_info":"no","ungrammatical":"no"}','entail','She reads it.',0.141);
INSERT INTO "judgments" VALUES(2,1,'item0','deliberation','{"same_event":"yes","adds_info":"no","ungrammatical":"no"}','entail','She reads it.',0.007);
INSERT INTO "judgments" VALUES(2,1,'item3','deliberation','{"same_event":"yes","adds_info":"no","ungrammatical":"no"}','entail','She reads it.',0.007);
INSERT INTO "judgments" VALUES(2,1,'item1','deliberation','{"same_event":"yes","adds_info":"no","ungrammatical":"no"}','entail','She reads it.',0.006);
INSERT INTO "judgments" VALUES(3,1,'item2','deliberation','{"same_event":"yes","adds_info":"no","ungrammatical":"no"}','entail','She may write it.',0.121);
INSERT INTO "judgments" VALUES(3,1,'item0','deliberation','{"same_event":"yes","adds_info":"yes","ungrammatical":"no"}','neutral','She may write it.',0.005);
INSERT INTO "judgments" VALUES(3,1,'item3','deliberation','{"same_event":"yes","adds_info":"no","ungrammatical":"no"}','entail','She may write it.',0.006);
INSERT INTO "judgments" VALUES(3,1,'item1','deliberation','{"same_event":"yes","adds_info":"yes","ungrammatical":"no"}','neutral','She may write it.',0.006);
INSERT INTO "judgments" VALUES(2,2,'item0','deliberation','{"same_event":"yes","adds_info":"yes","ungrammatical":"no"}','neutral','',0.006);
CREATE TABLE raters (
    id INTEGER PRIMARY KEY,
    platform TEXT NOT NULL,
    name TEXT,
    key TEXT NOT NULL UNIQUE,
    stage TEXT NOT NULL,
    condition TEXT,
    prolific_study TEXT,
    prolific_session TEXT,
    lot INTEGER,
    joined_at REAL,
    active_at REAL,
    UNIQUE (platform, name)
);
INSERT INTO "raters" VALUES(1,'prolific','p1','d405adff76af57867fb9f73f13ff0f4e','rating','control','s1','visit-p1',0,1.79935032033496737483e+09,1.79935032070135617261e+09);
INSERT INTO "raters" VALUES(2,'prolific','p2','b17bbd89810b48ccdc5e2aee5e65c33c','deliberating','deliberation','s1','visit-p2',0,1.79935032055305671686e+09,1.79935032078828024862e+09);
INSERT INTO "raters" VALUES(3,'prolific','p3','1583531fc7177dc6eb971ec76ef0d5ca','rating','deliberation','s1','visit-p3',1,1.79935032059894251823e+09,1.79935032077186965937e+09);
INSERT INTO "raters" VALUES(4,'prolific','p4','44d672670530e33e03c4f89475edfa44','rating','control','s1','visit-p4',1,1.79935032064441180225e+09,1.79935032072336125374e+09);
INSERT INTO "raters" VALUES(5,'prolific','p5','356259772b7905e70332d65b736d2b53','failed',NULL,'s1','visit-p5',NULL,1.7993503207978231907e+09,1.79935032081398272509e+09);
INSERT INTO "raters" VALUES(6,'prolific','p6','5ae1b87b0ed16f44c022fef76708e479','test',NULL,'s1','visit-p6',NULL,1799350320.82531,1.79935032083395910268e+09);
INSERT INTO "raters" VALUES(7,'invited','Ann','1250a4c45c2c027876cf96b94e23d565','consent',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "raters" VALUES(8,'invited',NULL,'a5478775cb253f836753dc71097dd057','withdrawn',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "raters" VALUES(9,'prolific','37718d2e045a98d8dd222871fdbc9f212140a3d513dc5fa759411631f7c68f38','3f0fadd8978eae0cb5f78e6f424b3cc3','withdrawn',NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE replaced(
  rater INT,
  round INT,
  item TEXT,
  condition TEXT,
  answer TEXT,
  label TEXT,
  interpretation TEXT,
  seconds REAL
);
INSERT INTO "replaced" VALUES(4,1,'item2','control','{"same_event":"no","adds_info":"yes","ungrammatical":"no"}','contradict','',0.034);
CREATE TABLE seats (
    id INTEGER PRIMARY KEY,
    condition TEXT NOT NULL,
    item TEXT NOT NULL REFERENCES items,
    lot INTEGER,
    holder INTEGER UNIQUE REFERENCES raters,
    held_since REAL
);
INSERT INTO "seats" VALUES(3,'control','item0',1,4,1.79935032072375679021e+09);
INSERT INTO "seats" VALUES(7,'control','item1',1,NULL,NULL);
INSERT INTO "seats" VALUES(8,'control','item3',2,NULL,NULL);
CREATE TABLE showings (
    rater INTEGER NOT NULL REFERENCES raters,
    round INTEGER NOT NULL,
    stimulus_set TEXT NOT NULL,
    item TEXT NOT NULL REFERENCES items,
    shown_at REAL,
    PRIMARY KEY (rater, round, stimulus_set)
);
INSERT INTO "showings" VALUES(1,1,'item2','item2',1.79935032054219293598e+09);
INSERT INTO "showings" VALUES(2,1,'item2','item2',1.79935032058918070794e+09);
INSERT INTO "showings" VALUES(3,1,'item2','item2',1.79935032063358497618e+09);
INSERT INTO "showings" VALUES(4,1,'item2','item2',NULL);
INSERT INTO "showings" VALUES(1,1,'item0','item0',1.79935032068530678748e+09);
INSERT INTO "showings" VALUES(1,1,'item3','item3',1.79935032069063234336e+09);
INSERT INTO "showings" VALUES(1,1,'item1','item1',1.7993503206958110333e+09);
INSERT INTO "showings" VALUES(4,1,'item0','item0',1.7993503207238082886e+09);
INSERT INTO "showings" VALUES(2,1,'item0','item0',1.79935032073041725154e+09);
INSERT INTO "showings" VALUES(2,1,'item3','item3',1.79935032073708963394e+09);
INSERT INTO "showings" VALUES(2,1,'item1','item1',1.79935032074377298356e+09);
INSERT INTO "showings" VALUES(3,1,'item0','item0',1.79935032075477981572e+09);
INSERT INTO "showings" VALUES(3,1,'item3','item3',1.7993503207599976062e+09);
INSERT INTO "showings" VALUES(3,1,'item1','item1',1.79935032076626706121e+09);
INSERT INTO "showings" VALUES(2,2,'item0','item0',1.79935032078253436091e+09);
INSERT INTO "showings" VALUES(2,2,'item1','item1',1.7993503207884762287e+09);
CREATE TABLE study (
    design TEXT NOT NULL,  -- JSON
    funnel TEXT NOT NULL,  -- JSON: the counts from corpus to sample
    invitation TEXT NOT NULL,
    researcher TEXT NOT NULL
);
INSERT INTO "study" VALUES('{"task":"nli","items":4,"raters":2,"pay":0.08,"conditions":["control","deliberation"],"seed":0,"is_paper":false,"random_share":0.2,"where":[],"takes_flagged":false,"uses":["coercion"],"repeat_share":0,"lot_size":4,"limits_everyone":true}','{"nli candidates":4,"unflagged":4,"distinct sentences":4,"sampled":4}','76ae5defc0c48102cbaed2f06c4ee2c8','26aebffd48a8f80f850baf528b89feea');
CREATE INDEX seats_in_order ON seats (condition, id);
CREATE INDEX seats_of_lot ON seats (condition, lot, id);
CREATE INDEX seats_of_item ON seats (item, condition);
CREATE INDEX showings_of_item ON showings (item, round, rater);
CREATE INDEX judgments_of_item ON judgments (item, condition, round);
CREATE INDEX judgments_in_order ON judgments (rater);
CREATE TRIGGER changes_are_recorded BEFORE UPDATE ON judgments
BEGIN INSERT INTO replaced SELECT * FROM judgments WHERE rowid = OLD.rowid; END;
CREATE TRIGGER judgments_remain BEFORE DELETE ON judgments
WHEN (SELECT stage FROM raters WHERE id = OLD.rater) NOT IN ('withdrawn', 'elsewhere')
BEGIN SELECT RAISE(ABORT, 'only a withdrawal, or a rejection elsewhere, removes judgments'); END;
COMMIT;
PRAGMA user_version = 2;
