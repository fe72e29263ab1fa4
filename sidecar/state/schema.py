"""The database's migrations, in order.

They only add, so that an older server still running in an editor goes on working after an upgrade.
A change that an older version would misread must also raise `meta.minimum_reader` to its own number.
"""

MIGRATIONS = (
    """
    CREATE TABLE meta (key TEXT PRIMARY KEY, value INTEGER NOT NULL);
    INSERT INTO meta VALUES ('minimum_reader', 1);

    CREATE TABLE blobs (hash TEXT PRIMARY KEY, bytes BLOB NOT NULL);

    CREATE TABLE proposals (
        seq INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE,
        bundle TEXT NOT NULL,
        path TEXT NOT NULL,
        kind TEXT NOT NULL,
        status TEXT NOT NULL,
        generator TEXT NOT NULL,
        created_at TEXT NOT NULL,
        queued_at TEXT NOT NULL,
        base_hash TEXT,
        content_hash TEXT,
        reason TEXT,
        origin TEXT,
        retirement TEXT,
        quality TEXT,
        review TEXT,
        review_history TEXT NOT NULL
    );
    CREATE INDEX proposals_by_status ON proposals (status, seq);
    CREATE INDEX proposals_by_age ON proposals (status, kind, queued_at);
    CREATE INDEX proposals_by_path ON proposals (bundle, path);

    CREATE TABLE events (
        seq INTEGER PRIMARY KEY AUTOINCREMENT,
        type TEXT NOT NULL,
        at TEXT NOT NULL,
        bundle TEXT NOT NULL,
        path TEXT,
        details TEXT NOT NULL
    );
    CREATE INDEX events_by_type ON events (type, seq);
    CREATE INDEX events_by_path ON events (bundle, path, seq);
    CREATE INDEX events_by_time ON events (at);

    CREATE TABLE feedback (
        seq INTEGER PRIMARY KEY AUTOINCREMENT,
        bundle TEXT NOT NULL,
        path TEXT NOT NULL,
        signal TEXT NOT NULL,
        reason TEXT,
        at TEXT NOT NULL,
        body TEXT NOT NULL
    );
    CREATE INDEX feedback_by_bundle ON feedback (bundle, seq);

    CREATE TABLE journal (id TEXT PRIMARY KEY, bundle TEXT NOT NULL, intent TEXT NOT NULL);

    CREATE TABLE receipts (
        receipt TEXT NOT NULL,
        at TEXT NOT NULL,
        session TEXT,
        hook TEXT NOT NULL,
        bundle TEXT NOT NULL,
        path TEXT NOT NULL,
        ref TEXT NOT NULL,
        hash TEXT NOT NULL,
        section TEXT,
        chars INTEGER NOT NULL,
        terms TEXT NOT NULL
    );
    CREATE INDEX receipts_by_id ON receipts (receipt);
    CREATE INDEX receipts_by_time ON receipts (at);
    CREATE INDEX receipts_by_path ON receipts (bundle, path);

    CREATE TABLE ledger (
        bundle TEXT NOT NULL,
        key TEXT NOT NULL,
        stage TEXT NOT NULL,
        path TEXT NOT NULL,
        outcome TEXT NOT NULL,
        detail TEXT NOT NULL,
        at TEXT NOT NULL,
        PRIMARY KEY (bundle, key)
    );

    CREATE TABLE tasks (
        name TEXT PRIMARY KEY,
        schedule TEXT NOT NULL,
        workspace TEXT NOT NULL,
        method TEXT NOT NULL,
        params TEXT NOT NULL,
        next_run TEXT NOT NULL
    );
    CREATE TABLE task_runs (
        seq INTEGER PRIMARY KEY AUTOINCREMENT,
        name TEXT NOT NULL,
        started_at TEXT NOT NULL,
        outcome TEXT NOT NULL,
        summary TEXT NOT NULL,
        finished_at TEXT
    );

    CREATE TABLE given (
        session TEXT NOT NULL,
        key TEXT NOT NULL,
        at TEXT NOT NULL,
        PRIMARY KEY (session, key)
    ) WITHOUT ROWID;
    CREATE INDEX given_by_time ON given (at);
    """,
    """
    CREATE TABLE irrelevance (
        seq INTEGER PRIMARY KEY AUTOINCREMENT,
        bundle TEXT NOT NULL,
        path TEXT NOT NULL,
        terms TEXT NOT NULL,
        at TEXT NOT NULL,
        UNIQUE (bundle, path, terms)
    );

    CREATE TABLE prompts (workspace TEXT NOT NULL, at TEXT NOT NULL, silent INTEGER NOT NULL);
    CREATE INDEX prompts_by_time ON prompts (at);

    ALTER TABLE receipts ADD COLUMN guard TEXT;
    ALTER TABLE proposals ADD COLUMN learned TEXT;
    ALTER TABLE proposals ADD COLUMN author TEXT;
    ALTER TABLE feedback ADD COLUMN author TEXT;

    CREATE TABLE outbox (
        seq INTEGER PRIMARY KEY AUTOINCREMENT, bundle TEXT NOT NULL, proposal TEXT, item TEXT NOT NULL
    );
    CREATE TABLE team_feedback (
        queue TEXT NOT NULL, seq INTEGER NOT NULL, feedback TEXT NOT NULL, PRIMARY KEY (queue, seq)
    );
    CREATE TABLE team_counts (queue TEXT PRIMARY KEY, pending INTEGER NOT NULL);

    CREATE TABLE drafts (proposal TEXT PRIMARY KEY, content TEXT NOT NULL);

    CREATE TABLE lessons (id TEXT NOT NULL, bundle TEXT NOT NULL, lesson TEXT NOT NULL);
    CREATE INDEX lessons_by_bundle ON lessons (bundle);
    CREATE TABLE bookmarks (
        bundle TEXT NOT NULL,
        source TEXT NOT NULL,
        by_model INTEGER NOT NULL,
        bookmark TEXT NOT NULL,
        PRIMARY KEY (bundle, source, by_model)
    );
    """,
    """
    CREATE TABLE lead_receipts (
        receipt TEXT NOT NULL,
        at TEXT NOT NULL,
        session TEXT,
        hook TEXT NOT NULL,
        bundle TEXT NOT NULL,
        path TEXT NOT NULL,
        ref TEXT NOT NULL,
        hash TEXT NOT NULL,
        section TEXT,
        chars INTEGER NOT NULL,
        terms TEXT NOT NULL,
        guard TEXT
    );
    CREATE INDEX lead_receipts_by_time ON lead_receipts (at);
    """,
    """
    CREATE TABLE cursors (
        bundle TEXT NOT NULL,
        consumer TEXT NOT NULL,
        source TEXT NOT NULL,
        cursor TEXT NOT NULL,
        PRIMARY KEY (bundle, consumer, source)
    );
    CREATE TABLE batches (
        seq INTEGER PRIMARY KEY AUTOINCREMENT,
        bundle TEXT NOT NULL,
        repository TEXT NOT NULL,
        token TEXT NOT NULL,
        batch TEXT NOT NULL,
        UNIQUE (bundle, repository, token)
    );
    """,
    """
    CREATE TABLE team_sent (
        seq INTEGER PRIMARY KEY AUTOINCREMENT,
        bundle TEXT NOT NULL,
        id TEXT NOT NULL,
        digest TEXT NOT NULL UNIQUE,
        at TEXT NOT NULL,
        item TEXT NOT NULL
    );
    CREATE INDEX team_sent_by_time ON team_sent (at);
    CREATE TABLE team_marks (bundle TEXT NOT NULL, id TEXT NOT NULL, digest TEXT, PRIMARY KEY (bundle, id));
    CREATE TABLE team_incidents (
        bundle TEXT NOT NULL, message TEXT NOT NULL, at TEXT NOT NULL, PRIMARY KEY (bundle, message)
    );
    """,
    """
    CREATE TABLE exports (proposal TEXT PRIMARY KEY, bundle TEXT NOT NULL, branch TEXT NOT NULL, base TEXT NOT NULL);
    """,
    """
    CREATE TABLE writes (
        seq INTEGER PRIMARY KEY AUTOINCREMENT,
        bundle TEXT NOT NULL,
        file BLOB NOT NULL,
        before TEXT,
        after TEXT,
        summary TEXT NOT NULL,
        is_learned INTEGER NOT NULL
    );
    CREATE INDEX writes_by_bundle ON writes (bundle);
    """,
    # A receipt joins the daily counts in the statement that deletes it, whichever version runs that statement. So the
    # view `counts` has each receipt exactly once. The table has no unique key, so rows can be moved without a clash.
    """
    INSERT INTO meta VALUES ('salt', random());
    ALTER TABLE receipts ADD COLUMN workspace TEXT NOT NULL DEFAULT '';
    ALTER TABLE lead_receipts ADD COLUMN workspace TEXT NOT NULL DEFAULT '';
    ALTER TABLE lead_receipts ADD COLUMN opened INTEGER NOT NULL DEFAULT 0;

    CREATE TABLE daily_counts (
        bundle TEXT NOT NULL,
        path TEXT NOT NULL,
        workspace TEXT NOT NULL,
        day TEXT NOT NULL,
        stopped INTEGER NOT NULL,
        delivered INTEGER NOT NULL,
        leads INTEGER NOT NULL,
        opened INTEGER NOT NULL,
        chars INTEGER NOT NULL
    );
    CREATE INDEX daily_counts_by_day ON daily_counts (day, path);

    CREATE VIEW counts AS
        SELECT * FROM daily_counts
        UNION ALL SELECT bundle, path, workspace, substr(at, 1, 10), guard NOT NULL, 1, 0, 0, chars FROM receipts
        UNION ALL SELECT bundle, path, workspace, substr(at, 1, 10), 0, 0, 1, opened, chars FROM lead_receipts;

    CREATE TRIGGER add_counts INSTEAD OF INSERT ON counts BEGIN
        UPDATE daily_counts
        SET stopped = stopped + new.stopped, delivered = delivered + new.delivered, leads = leads + new.leads,
            opened = opened + new.opened, chars = chars + new.chars
        WHERE rowid = (SELECT rowid FROM daily_counts
                       WHERE day = new.day AND path = new.path AND bundle = new.bundle AND workspace = new.workspace);
        INSERT INTO daily_counts
        SELECT new.bundle, new.path, new.workspace, new.day, new.stopped, new.delivered, new.leads, new.opened,
               new.chars
        WHERE changes() = 0;
    END;
    CREATE TRIGGER count_receipt AFTER DELETE ON receipts BEGIN
        INSERT INTO counts VALUES (old.bundle, CASE old.bundle WHEN '' THEN '' ELSE old.path END, old.workspace,
                                   substr(old.at, 1, 10), old.guard NOT NULL, 1, 0, 0, old.chars);
    END;
    CREATE TRIGGER count_lead AFTER DELETE ON lead_receipts BEGIN
        INSERT INTO counts VALUES (old.bundle, CASE old.bundle WHEN '' THEN '' ELSE old.path END, old.workspace,
                                   substr(old.at, 1, 10), 0, 0, 1, old.opened, old.chars);
    END;
    """,
)
