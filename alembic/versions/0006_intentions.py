"""Open loops and scripts, their cues, and the sessions in which those have fired."""

from alembic import op

revision = "0006"
down_revision = "0005"

_STATEMENTS = """
CREATE TABLE intentions (
    user_id    text NOT NULL REFERENCES users,
    id         text NOT NULL,
    uuid       uuid NOT NULL DEFAULT gen_random_uuid(),
    project_id bigint NOT NULL,
    -- Only a script has a name and steps.
    name       text,
    text       text NOT NULL,
    steps      text[] NOT NULL,
    directory  text,
    created_at timestamptz NOT NULL,
    expires_at timestamptz,
    fired_at   timestamptz,
    -- It was fired by hand, and no session has received it.
    raised_at  timestamptz,
    -- 'closed' or 'expired'.
    ending     text,
    ended_at   timestamptz,
    commit     text,
    PRIMARY KEY (user_id, id),
    UNIQUE (user_id, uuid)
);
CREATE INDEX intentions_by_project ON intentions (user_id, project_id, ending);

CREATE TABLE cues (
    user_id      text NOT NULL,
    intention_id text NOT NULL,
    id           bigint GENERATED ALWAYS AS IDENTITY,
    kind         text NOT NULL,
    value        text NOT NULL,
    live         boolean NOT NULL DEFAULT true,
    -- A cron cue is due at its first tick after this.
    since        timestamptz NOT NULL,
    -- Any other is due from this until a session has received it.
    due_at       timestamptz,
    fired_at     timestamptz,
    PRIMARY KEY (user_id, intention_id, id),
    FOREIGN KEY (user_id, intention_id) REFERENCES intentions ON DELETE CASCADE
);
CREATE INDEX cues_on_files ON cues (id) WHERE live AND kind = 'file_open';

CREATE TABLE firings (
    user_id      text NOT NULL,
    intention_id text NOT NULL,
    cue_id       bigint NOT NULL,
    -- A hash of the session's id.
    session      bytea NOT NULL,
    PRIMARY KEY (user_id, intention_id, cue_id, session),
    FOREIGN KEY (user_id, intention_id, cue_id) REFERENCES cues ON DELETE CASCADE
)
"""


def upgrade() -> None:
    for statement in _STATEMENTS.split(";"):
        op.get_bind().exec_driver_sql(statement)
