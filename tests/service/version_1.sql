-- A database as the first release wrote it, in UTC.
BEGIN TRANSACTION;
CREATE TABLE counts (
    span TEXT, period INTEGER, camera TEXT, region TEXT, side TEXT, label TEXT, count INTEGER NOT NULL,
    PRIMARY KEY (span, period, camera, region, side, label)
) WITHOUT ROWID;
INSERT INTO "counts" VALUES('day',20240501,'door','gate','in','person',1);
INSERT INTO "counts" VALUES('day',20240501,'door','till','entries','person',1);
INSERT INTO "counts" VALUES('hour',1714557600,'door','gate','in','person',1);
INSERT INTO "counts" VALUES('hour',1714557600,'door','till','entries','person',1);
CREATE TABLE events (
    id INTEGER PRIMARY KEY, camera TEXT NOT NULL, at REAL NOT NULL, event TEXT NOT NULL, name TEXT, track_id INTEGER,
    label TEXT, direction TEXT, side TEXT, seconds REAL, alert TEXT, thumbnail TEXT, clip TEXT
);
INSERT INTO "events" VALUES(1,'door',1.71455760160000038145e+09,'cross','gate',1,'person','left','in',NULL,NULL,'thumbnails/2024-05-01/100001-744c5d3df752.jpg','clips/2024-05-01/100001-7117d65a50b7.mp4');
INSERT INTO "events" VALUES(2,'door',1.71455760220000052451e+09,'enter','till',1,'person',NULL,NULL,NULL,NULL,'thumbnails/2024-05-01/100002-a27b3e73da36.jpg','clips/2024-05-01/100001-7117d65a50b7.mp4');
INSERT INTO "events" VALUES(3,'door',1.71455760220000052451e+09,'alert','till',1,'person',NULL,NULL,0.0,'late','thumbnails/2024-05-01/100002-835824deb8c9.jpg','clips/2024-05-01/100001-7117d65a50b7.mp4');
INSERT INTO "events" VALUES(4,'door',1.71455760320000076294e+09,'leave','till',1,'person',NULL,NULL,1.0,NULL,'thumbnails/2024-05-01/100003-a5d54b283e45.jpg','clips/2024-05-01/100001-7117d65a50b7.mp4');
INSERT INTO "events" VALUES(5,'door',1.71455760320000076294e+09,'lost',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE files (
    name TEXT PRIMARY KEY, began REAL NOT NULL, ended REAL NOT NULL, bytes INTEGER NOT NULL, whole INTEGER NOT NULL
) WITHOUT ROWID;
INSERT INTO "files" VALUES('thumbnails/2024-05-01/100002-835824deb8c9.jpg',1.71455760220000052451e+09,1.71455760220000052451e+09,8248,1);
INSERT INTO "files" VALUES('thumbnails/2024-05-01/100002-a27b3e73da36.jpg',1.71455760220000052451e+09,1.71455760220000052451e+09,8248,1);
INSERT INTO "files" VALUES('thumbnails/2024-05-01/100003-a5d54b283e45.jpg',1.71455760320000076294e+09,1.71455760320000076294e+09,8421,1);
CREATE TABLE state (key TEXT PRIMARY KEY, value) WITHOUT ROWID;
INSERT INTO "state" VALUES('id','405c14758fe0');
INSERT INTO "state" VALUES('mqtt_sent',2);
CREATE TABLE watched (
    span TEXT, period INTEGER, camera TEXT, region TEXT, seconds REAL NOT NULL,
    PRIMARY KEY (span, period, camera, region)
) WITHOUT ROWID;
INSERT INTO "watched" VALUES('day',20240501,'door','gate',3.00000071525573730468e+00);
INSERT INTO "watched" VALUES('day',20240501,'door','till',3.00000071525573730468e+00);
INSERT INTO "watched" VALUES('hour',1714557600,'door','gate',3.00000071525573730468e+00);
INSERT INTO "watched" VALUES('hour',1714557600,'door','till',3.00000071525573730468e+00);
CREATE INDEX events_by_time ON events (at);
CREATE INDEX events_by_camera ON events (camera, at);
CREATE INDEX alerts_by_time ON events (at) WHERE event = 'alert';
CREATE TRIGGER counting AFTER INSERT ON events WHEN new.event IN ('cross', 'enter') BEGIN
    INSERT INTO counts
    SELECT span, period, new.camera, new.name, coalesce(new.side, new.direction, 'entries'), new.label, 1 FROM (
        SELECT 'hour' AS span,
            CAST(new.at AS INTEGER) - strftime('%s', CAST(new.at AS INTEGER), 'unixepoch', 'localtime') % 3600 AS period
        UNION ALL SELECT 'day', strftime('%Y%m%d', CAST(new.at AS INTEGER), 'unixepoch', 'localtime') + 0
    ) WHERE true ON CONFLICT DO UPDATE SET count = count + 1;
END;
CREATE INDEX files_by_age ON files (whole, ended, bytes);
COMMIT;
PRAGMA application_id = 1498369103;
PRAGMA user_version = 1;
