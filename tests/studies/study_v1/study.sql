-- A dump of a half-answered study that commit ac9979c wrote, with simulated raters.
PRAGMA journal_mode = WAL;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE exercises (
    rater INTEGER NOT NULL REFERENCES raters,
    stage TEXT NOT NULL,
    exercise TEXT NOT NULL,
    is_right INTEGER NOT NULL,
    PRIMARY KEY (rater, stage, exercise)
);
INSERT INTO "exercises" VALUES(1,'test','61c7153539ea72115d09d55e',1);
INSERT INTO "exercises" VALUES(1,'test','5e2e83de97b28b413623f74a',1);
INSERT INTO "exercises" VALUES(1,'test','90685f09ca50f3a63845b4e3',1);
INSERT INTO "exercises" VALUES(1,'test','5a7d8f259204400f5d801332',1);
INSERT INTO "exercises" VALUES(1,'test','6ee50ff6a870e2a3e05c5eaf',1);
INSERT INTO "exercises" VALUES(2,'test','61c7153539ea72115d09d55e',1);
INSERT INTO "exercises" VALUES(2,'test','5e2e83de97b28b413623f74a',1);
INSERT INTO "exercises" VALUES(2,'test','90685f09ca50f3a63845b4e3',1);
INSERT INTO "exercises" VALUES(2,'test','5a7d8f259204400f5d801332',1);
INSERT INTO "exercises" VALUES(2,'test','6ee50ff6a870e2a3e05c5eaf',1);
INSERT INTO "exercises" VALUES(3,'test','61c7153539ea72115d09d55e',1);
INSERT INTO "exercises" VALUES(3,'test','5e2e83de97b28b413623f74a',1);
INSERT INTO "exercises" VALUES(3,'test','90685f09ca50f3a63845b4e3',1);
INSERT INTO "exercises" VALUES(3,'test','5a7d8f259204400f5d801332',1);
INSERT INTO "exercises" VALUES(3,'test','6ee50ff6a870e2a3e05c5eaf',1);
INSERT INTO "exercises" VALUES(4,'test','61c7153539ea72115d09d55e',1);
INSERT INTO "exercises" VALUES(4,'test','5e2e83de97b28b413623f74a',1);
INSERT INTO "exercises" VALUES(4,'test','90685f09ca50f3a63845b4e3',1);
INSERT INTO "exercises" VALUES(4,'test','5a7d8f259204400f5d801332',1);
INSERT INTO "exercises" VALUES(4,'test','6ee50ff6a870e2a3e05c5eaf',1);
INSERT INTO "exercises" VALUES(5,'test','61c7153539ea72115d09d55e',0);
INSERT INTO "exercises" VALUES(5,'test','5e2e83de97b28b413623f74a',0);
INSERT INTO "exercises" VALUES(5,'test','90685f09ca50f3a63845b4e3',0);
INSERT INTO "exercises" VALUES(5,'test','5a7d8f259204400f5d801332',1);
INSERT INTO "exercises" VALUES(5,'test','6ee50ff6a870e2a3e05c5eaf',0);
INSERT INTO "exercises" VALUES(6,'test','61c7153539ea72115d09d55e',1);
CREATE TABLE items (
    id TEXT PRIMARY KEY,
    item TEXT NOT NULL  -- JSON
);
INSERT INTO "items" VALUES('item2','{"candidate":{"version":1,"id":"item2","task":"nli","sentence":"She started reading book 2.","premise":"She started book 2.","hypothesis":"She started reading book 2.","anchor":{"text":"started","lemma":"start","start":4,"end":11},"verb":null,"object":null,"flags":[],"source":{"path":"books/a.txt","line":2},"naturalness":0.2,"events":[{"verb":"writing","probability":0.5},{"verb":"reading","probability":0.4}]},"selection":"random"}');
INSERT INTO "items" VALUES('item3','{"candidate":{"version":1,"id":"item3","task":"nli","sentence":"She started reading book 3.","premise":"She started book 3.","hypothesis":"She started reading book 3.","anchor":{"text":"started","lemma":"start","start":4,"end":11},"verb":null,"object":null,"flags":[],"source":{"path":"books/a.txt","line":3},"naturalness":0.3,"events":[{"verb":"writing","probability":0.5},{"verb":"reading","probability":0.4}]},"selection":"ranked"}');
INSERT INTO "items" VALUES('item0','{"candidate":{"version":1,"id":"item0","task":"nli","sentence":"She started reading book 0.","premise":"She started book 0.","hypothesis":"She started reading book 0.","anchor":{"text":"started","lemma":"start","start":4,"end":11},"verb":null,"object":null,"flags":[],"source":{"path":"books/a.txt","line":0},"naturalness":0.0,"events":[{"verb":"writing","probability":0.5},{"verb":"reading","probability":0.4}]},"selection":"ranked"}');
INSERT INTO "items" VALUES('item1','{"candidate":{"version":1,"id":"item1","task":"nli","sentence":"She started reading book 1.","premise":"She started book 1.","hypothesis":"She started reading book 1.","anchor":{"text":"started","lemma":"start","start":4,"end":11},"verb":null,"object":null,"flags":[],"source":{"path":"books/a.txt","line":1},"naturalness":0.1,"events":[{"verb":"writing","probability":0.5},{"verb":"reading","probability":0.4}]},"selection":"ranked"}');
CREATE TABLE judgments (
    rater INTEGER NOT NULL REFERENCES raters,
    round INTEGER NOT NULL CHECK (round IN (1, 2)),
    item TEXT NOT NULL REFERENCES items,
    condition TEXT NOT NULL,
    answer TEXT NOT NULL,  -- JSON
    label TEXT NOT NULL,
    interpretation TEXT NOT NULL,
    seconds REAL,
    PRIMARY KEY (rater, round, item)
);
INSERT INTO "judgments" VALUES(1,1,'item2','control','{"same_event":"yes","adds_info":"no","ungrammatical":"no"}','entail','',0.057);
INSERT INTO "judgments" VALUES(1,1,'item3','control','{"same_event":"yes","adds_info":"yes","ungrammatical":"no"}','neutral','',0.002);
INSERT INTO "judgments" VALUES(1,1,'item0','control','{"same_event":"yes","adds_info":"no","ungrammatical":"no"}','entail','',0.002);
INSERT INTO "judgments" VALUES(4,1,'item2','control','{"same_event":"yes","adds_info":"no","ungrammatical":"no"}','entail','',0.007);
INSERT INTO "judgments" VALUES(4,1,'item3','control','{"same_event":"yes","adds_info":"yes","ungrammatical":"no"}','neutral','',0.002);
INSERT INTO "judgments" VALUES(2,1,'item2','deliberation','{"same_event":"yes","adds_info":"no","ungrammatical":"no"}','entail','She reads it.',0.048);
INSERT INTO "judgments" VALUES(2,1,'item3','deliberation','{"same_event":"yes","adds_info":"no","ungrammatical":"no"}','entail','She reads it.',0.002);
INSERT INTO "judgments" VALUES(2,1,'item0','deliberation','{"same_event":"yes","adds_info":"no","ungrammatical":"no"}','entail','She reads it.',0.002);
INSERT INTO "judgments" VALUES(2,1,'item1','deliberation','{"same_event":"yes","adds_info":"no","ungrammatical":"no"}','entail','She reads it.',0.002);
INSERT INTO "judgments" VALUES(3,1,'item2','deliberation','{"same_event":"yes","adds_info":"no","ungrammatical":"no"}','entail','She may write it.',0.038);
INSERT INTO "judgments" VALUES(3,1,'item3','deliberation','{"same_event":"yes","adds_info":"no","ungrammatical":"no"}','entail','She may write it.',0.002);
INSERT INTO "judgments" VALUES(3,1,'item0','deliberation','{"same_event":"yes","adds_info":"yes","ungrammatical":"no"}','neutral','She may write it.',0.002);
INSERT INTO "judgments" VALUES(3,1,'item1','deliberation','{"same_event":"yes","adds_info":"yes","ungrammatical":"no"}','neutral','She may write it.',0.002);
INSERT INTO "judgments" VALUES(3,2,'item0','deliberation','{"same_event":"yes","adds_info":"no","ungrammatical":"no"}','entail','',NULL);
CREATE TABLE raters (
    id INTEGER PRIMARY KEY,
    platform TEXT NOT NULL,
    name TEXT,
    key TEXT NOT NULL UNIQUE,
    stage TEXT NOT NULL,
    condition TEXT,
    prolific_study TEXT,
    prolific_session TEXT,
    UNIQUE (platform, name)
);
INSERT INTO "raters" VALUES(1,'prolific','p1','822372379a28183e77fc712544824c9b','rating','control','s1','v1');
INSERT INTO "raters" VALUES(2,'invited',NULL,'ec254ef5a7d373b2918882b91b7e502c','rating','deliberation',NULL,NULL);
INSERT INTO "raters" VALUES(3,'invited',NULL,'a9934f7af0b086c05a5d7b2e00eea066','deliberating','deliberation',NULL,NULL);
INSERT INTO "raters" VALUES(4,'invited',NULL,'0ec36c47baeb6be16e8d0cfc77827bbb','paused','control',NULL,NULL);
INSERT INTO "raters" VALUES(5,'invited',NULL,'daa828db59c13d003783d0729360cdcf','failed',NULL,NULL,NULL);
INSERT INTO "raters" VALUES(6,'invited',NULL,'73039b6e3f079ef40a66b0a5b2af5945','test',NULL,NULL,NULL);
INSERT INTO "raters" VALUES(7,'invited','Ann','e47b1e19f37b5904db0ee9186c24ea53','consent',NULL,NULL,NULL);
CREATE TABLE seats (
    id INTEGER PRIMARY KEY,
    condition TEXT NOT NULL,
    item TEXT NOT NULL REFERENCES items,
    holder INTEGER UNIQUE REFERENCES raters,
    held_since REAL
);
INSERT INTO "seats" VALUES(6,'control','item0',NULL,NULL);
INSERT INTO "seats" VALUES(7,'control','item1',1,1799082776.49125);
INSERT INTO "seats" VALUES(8,'control','item1',NULL,NULL);
CREATE TABLE study (
    design TEXT NOT NULL,  -- JSON
    funnel TEXT NOT NULL,  -- JSON: the counts from corpus to sample
    invitation TEXT NOT NULL,
    researcher TEXT NOT NULL
);
INSERT INTO "study" VALUES('{"task":"nli","items":4,"raters":2,"pay":0.08,"conditions":["control","deliberation"],"seed":0,"is_paper":false,"random_share":0.2}','{"nli candidates":4,"unflagged":4,"distinct sentences":4,"sampled":4}','d4142634191b65b217832dabeedeba86','67b162a183a3a07e0e892bf2a6152d76');
CREATE INDEX seats_in_order ON seats (condition, id);
CREATE INDEX seats_of_item ON seats (item, condition);
CREATE INDEX judgments_of_item ON judgments (item, condition, round);
CREATE TRIGGER judgments_stay BEFORE UPDATE ON judgments
BEGIN SELECT RAISE(ABORT, 'judgments are immutable'); END;
CREATE TRIGGER judgments_remain BEFORE DELETE ON judgments
BEGIN SELECT RAISE(ABORT, 'judgments are immutable'); END;
COMMIT;
